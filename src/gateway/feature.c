#include "gateway/feature.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/decoy.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "gateway/supervisor/authorization.h"
#include "gateway/supervisor/host_questions.h"
#include "gateway/supervisor/live_rules.h"
#include "gateway/supervisor/policy_load.h"
#include "gateway/supervisor/remote_hosts.h"
#include "gateway/supervisor/secret_selection.h"
#include "gateway/supervisor/trust_store.h"
#include "gateway/supervisor/usage_bypass.h"
#include "gateway/supervisor/user_tokens.h"
#include "protocol/pkt_line.h"

enum {
    START_TIMEOUT_MS = 30000,
    STOP_TIMEOUT_MS = 5000,
    EVENT_MAX = 512 << 10,
    EVENT_TEXT_MAX = 4096, /* a longer path or reason is cut in the log */
    COMPLAINT_MAX = 600,
    NOTED_RULES_MAX = 4,
};

/* Builds the event anew, so that a subverted gateway cannot speak for another feature. */
static bool take_event(const struct gateway_state *gateway, const struct channel_message *message)
{
    AUTO_JSON cJSON *told = message->length <= EVENT_MAX
                                ? cJSON_ParseWithLength(message->payload, message->length)
                                : NULL;

    if (!record_is(told, "dns", "lookup") && !record_is(told, "net", "connection") &&
        !record_is(told, "net", "request") && !record_is(told, "git", "fetch"))
        return false;
    cJSON *event = record_new(json_text(told, "type"), json_text(told, "action"));

    JSON_FOREACH(field, told) {
        const char *key = field->string;

        if (cJSON_IsString(field) &&
            text_in(key, WORDS("name", "host", "address", "access", "verdict", "rule", "reason",
                               "finding", "method", "path", "repository", "result"))) {
            AUTO_FREE char *text = xstrndup(field->valuestring, EVENT_TEXT_MAX);
            json_set_text(event, key, text);
        } else if (text_in(key, WORDS("port", "status", "sent", "received"))) {
            json_set_integer(event, key, json_integer(told, key));
        } else if (text_equal(key, "model")) {
            json_set_flag(event, key, true);
        }
    }
    session_record(gateway->session, event);
    return true;
}

static bool take_tips(const struct gateway_state *gateway, const struct channel_message *message)
{
    AUTO_STRV struct strv tips = {0};

    for (struct reader payload = reader_over(message->payload, message->length);
         payload.left > 0;) {
        const char *tip = reader_string(&payload);
        if (!*tip || tip[pkt_line_object_name_length(tip)])
            return false;
        strv_add(&tips, tip);
    }
    session_remote_tips(gateway->session, &tips);
    return true;
}

static bool on_message(void *context, struct channel_message *message)
{
    struct gateway_state *gateway = context;

    if (message->type == GATEWAY_READY && gateway->certificate.length == 0) {
        buf_add(&gateway->certificate, message->payload, message->length);
        return true;
    }
    if (message->type == GATEWAY_DRAINED) {
        gateway->drained = true;
        return true;
    }
    if (message->type == GATEWAY_USAGE || message->type == GATEWAY_TOKEN_LIMIT)
        return usage_tally_take(&gateway->usage, message);
    if (message->type == GATEWAY_TIPS)
        return take_tips(gateway, message);
    return message->type == GATEWAY_EVENT ? take_event(gateway, message)
                                          : authorization_take_message(gateway, message);
}

/* Ends the gateway if it has not ended, and says what became of it. Returns -1. */
static int reap(struct gateway_state *gateway, const char *fallback, struct error *error)
{
    char complaint[COMPLAINT_MAX] = "";

    kill(gateway->pid, SIGKILL);
    const int status = process_wait(gateway->pid);
    gateway->pid = 0;
    if (read(gateway->complaints, complaint, sizeof complaint - 1) > 0) {
        const char *own = text_after(text_trim(complaint), "claude-sandbox: ");
        return error_set(error, "the gateway failed: %s", own ? own : complaint);
    }
    if (fallback)
        return error_set(error, "the gateway %s", fallback);
    if (status > STATUS_SIGNALLED)
        return error_set(error, "the gateway was ended by signal %d (%s)",
                         status - STATUS_SIGNALLED, strsignal(status - STATUS_SIGNALLED));
    return error_set(error, "the gateway exited with status %d", status);
}

static void on_close(void *context, bool orderly)
{
    struct gateway_state *gateway = context;
    struct error error;

    gateway->over = true;
    if (gateway->closing || gateway->certificate.length == 0)
        return;
    reap(gateway, orderly ? NULL : "sent a malformed message", &error);
    session_stop(gateway->session, STATUS_ERROR, "%s", error.text);
}

static int send_setup(const struct gateway_state *gateway, struct error *error)
{
    AUTO_JSON cJSON *setup = gateway_config_to_json(&gateway->config);
    AUTO_CLOSE int roots = memfd_create("roots", MFD_CLOEXEC);

    if (roots < 0 || fd_write_all(roots, gateway->roots.data, gateway->roots.length) < 0 ||
        lseek(roots, 0, SEEK_SET) < 0)
        return error_errno(error, "cannot hand the gateway its certificates");
    json_set_flag(setup, "open", gateway->policy.open);
    async_channel_send_json(gateway->link, GATEWAY_SETUP, setup, fd_take(&roots));
    live_rules_send(gateway, 0);
    return 0;
}

static int start_gateway(struct gateway_state *gateway, struct error *error)
{
    const struct async_channel_handlers handlers = {on_message, on_close, gateway};
    int sockets[2], complaints[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_errno(error, "cannot start the gateway");
    AUTO_CLOSE int its_socket = sockets[1];
    gateway->link = async_channel_new(gateway->session->loop, sockets[0], &handlers);
    /* A pipe, since the terminal would also let it read what the user types. */
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(error, "cannot start the gateway");
    AUTO_CLOSE int its_errors = complaints[1];
    gateway->complaints = complaints[0];

    const struct process_options options = {
        .argv = WORDS("claude-sandbox", "gateway"),
        .program = "/proc/self/exe",
        /*
         * Each lookup's thread would keep a heap of its own. And binding a symbol lazily would save
         * the vector registers, with the last secret that was copied, on that thread's stack.
         */
        .env = WORDS("MALLOC_ARENA_MAX=1", "LD_BIND_NOW=1"),
        .folder = "/",
        .fds = (const int[]){-1, -1, its_errors, its_socket},
        .fd_count = GATEWAY_SOCKET_FD + 1,
    };
    gateway->pid = process_start(&options, error);
    return gateway->pid < 0 ? -1 : send_setup(gateway, error);
}

static int on_allow(void *context, struct control_call *call, struct error *error)
{
    struct gateway_state *gateway = context;
    const cJSON *request = call->request;
    const enum policy_rule_kind kind = json_flag(request, "read") ? RULE_READ : RULE_ALLOW;
    struct host_rule rule;

    /* Not even the rules that say which hosts are brokered are there. */
    if (gateway->session->config->network.offline)
        return error_set(error, "this session was started without a network");
    if (host_rule_parse(json_text_or(request, "rule", ""), &rule, error) < 0 ||
        live_rules_add(gateway, &rule, kind, error) < 0)
        return -1;
    const struct host_decision decision = live_rules_decide(gateway, &rule);

    if (kind == RULE_READ && !json_flag(request, "keep_budget"))
        async_channel_send(gateway->link, GATEWAY_RENEW, NULL, 0, -1);
    host_questions_review(gateway->questions);
    json_set_text(call->reply, "access", host_policy_describe(&decision));
    return 0;
}

static int complete_config(struct gateway_state *gateway, struct error *error)
{
    const struct session *session = gateway->session;
    struct gateway_config *gateway_config = &gateway->config;

    if (remote_hosts_add(session->config, session->project ? &session->project->remotes : NULL,
                         &gateway->policy, &gateway_config->git, error) < 0)
        return -1;
    STRV_FOREACH(decoy, &session->decoys)
        decoy_add_needles(&gateway_config->decoy_needles, decoy);
    STRV_FOREACH(value, &session->let_in)
        decoy_add_needles(&gateway_config->secret_file_needles, value);
    gateway_config->spool_folder = path_join(session->folder, "spool");
    return file_make_scratch_folders(gateway_config->spool_folder, 0700, error);
}

static void note_reach(const struct gateway_state *gateway)
{
    const struct config *config = gateway->session->config;
    const char *base = config->network.list ? config->network.list : "the built-in list";
    const size_t readable = config->network.read.count + config->network.sets.count;
    AUTO_FREE char *allowed = strv_join(&config->network.allow, ", ");
    AUTO_BUF struct buf note = {0};

    if (config->network.offline) {
        session_note(gateway->session, "network", "none");
        return;
    }
    if (gateway->policy.open)
        buf_add_text(&note, "any public host");
    else
        buf_printf(&note, "%s%s", config->network.defaults ? base : "the model API",
                   readable ? " and your `read` hosts" : "");
    if (config->network.allow.count > NOTED_RULES_MAX)
        buf_printf(&note, "; any traffic by %zu rules", config->network.allow.count);
    else if (*allowed)
        buf_printf(&note, "; any traffic to %s", allowed);
    session_note(gateway->session, "network", "%s", note.data);
}

static int gateway_open(void *state, struct session *session, struct error *error)
{
    struct gateway_state *gateway = state;

    gateway->session = session;
    gateway->complaints = -1;
    gateway->questions = host_questions_new(gateway);
    gateway->config.asks_user = gateway->questions != NULL;
    gateway->usage.session = session;
    if (session->pinned_hosts)
        strv_add_all(&gateway->config.pinned_hosts, strv_array(session->pinned_hosts));
    if (policy_load(session->config, session->brokered, &gateway->policy, &gateway->config,
                    &gateway->choice, error) < 0 ||
        (session->project && policy_load_lock_files(session->config, &session->project->lock_files,
                                                    &gateway->policy, error) < 0) ||
        complete_config(gateway, error) < 0 || secret_selection_open(gateway, error) < 0 ||
        usage_bypass_forbid(gateway, error) < 0 || trust_store_open(gateway, error) < 0 ||
        start_gateway(gateway, error) < 0)
        return -1;
    note_reach(gateway);
    if (session->project)
        policy_note_lock_files(session);
    return 0;
}

static int gateway_created(void *state, struct error *error)
{
    struct gateway_state *gateway = state;

    while (gateway->certificate.length == 0) {
        if (!async_channel_pump(gateway->link, START_TIMEOUT_MS))
            return gateway->pid
                       ? reap(gateway, gateway->over ? NULL : "did not start in time", error)
                       : error_set(error, "the gateway has ended");
    }
    return trust_store_share(gateway, error);
}

static void take_listener(void *state, enum listener_kind kind, int fd)
{
    const struct gateway_state *gateway = state;
    AUTO_BUF struct buf message = {0};

    buf_add_u16(&message, (uint16_t)kind);
    buf_add_string(&message, gateway->session->loopback_key.hex);
    async_channel_send(gateway->link, GATEWAY_LISTENER, message.data, message.length, fd);
}

static int on_append(void *state, cJSON *event, struct error *error)
{
    const struct gateway_state *gateway = state;

    (void)error;
    host_questions_observe(gateway->questions, event);
    return 0;
}

static void gateway_drain(void *state)
{
    const struct gateway_state *gateway = state;

    async_channel_send(gateway->link, GATEWAY_DRAIN, "", 0, -1);
}

static bool gateway_is_drained(const void *state)
{
    const struct gateway_state *gateway = state;

    return gateway->drained;
}

static void gateway_cut_off(void *state)
{
    struct gateway_state *gateway = state;

    if (gateway->pid > 0 && !gateway->closing)
        async_channel_send(gateway->link, GATEWAY_STOP, "", 0, -1);
    gateway->closing = true;
}

/* It reports the connections that were still open, and exits. */
static void await_gateway(struct gateway_state *gateway)
{
    const int64_t deadline = clock_ms() + STOP_TIMEOUT_MS;
    struct error ignored;

    while (clock_ms() < deadline && async_channel_pump(gateway->link, STOP_TIMEOUT_MS))
        continue;
    reap(gateway, NULL, &ignored);
}

static void gateway_close(void *state)
{
    struct gateway_state *gateway = state;

    gateway_cut_off(gateway);
    host_questions_free(TAKE(gateway->questions));
    if (gateway->pid > 0)
        await_gateway(gateway);
    usage_tally_close(&gateway->usage);
    authorization_close_all(gateway);
    user_tokens_close(gateway);
    secret_selection_close(gateway);
    async_channel_free(gateway->link);
    fd_close(&gateway->complaints);
    host_policy_free(&gateway->policy);
    gateway_config_free(&gateway->config);
    buf_free(&gateway->roots);
    buf_free(&gateway->certificate);
    provider_choice_free(&gateway->choice);
}

static int on_activity(void *context, struct control_call *call, struct error *error)
{
    const struct gateway_state *gateway = context;

    (void)error;
    usage_tally_describe(&gateway->usage, call->reply);
    return 0;
}

static const struct control_verb verbs[] = {
    {"activity", on_activity},
    {"allow", on_allow},
    {0},
};

const struct feature gateway_feature = {
    .state_size = sizeof(struct gateway_state),
    .open = gateway_open,
    .created = gateway_created,
    .take_listener = take_listener,
    .append = on_append,
    .verbs = verbs,
    .drain = gateway_drain,
    .is_drained = gateway_is_drained,
    .cut_off = gateway_cut_off,
    .close = gateway_close,
};
