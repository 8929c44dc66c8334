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
#include "config/git_scope.h"
#include "gateway/state.h"

enum {
    START_TIMEOUT_MS = 30000,
    STOP_TIMEOUT_MS = 5000,
    RULES_BATCH_SIZE = 64 << 10,
    EVENT_MAX = 512 << 10,
    EVENT_TEXT_MAX = 4096,
    COMPLAINT_MAX = 600,
    NOTED_RULES_MAX = 4,
};

/* Builds the event anew, so that a subverted gateway cannot speak for another part. */
static bool take_event(const struct network *network, const struct channel_message *message)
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
    session_record(network->session, event);
    return true;
}

static bool on_message(void *context, struct channel_message *message)
{
    struct network *network = context;

    if (message->type == GATEWAY_READY && network->certificate.length == 0) {
        buf_add(&network->certificate, message->payload, message->length);
        return true;
    }
    return message->type == GATEWAY_EVENT ? take_event(network, message)
                                          : network_requests_take(network, message);
}

/* Ends the gateway if it has not ended, and says what became of it. Returns -1. */
static int reap(struct network *network, const char *fallback, struct error *error)
{
    char complaint[COMPLAINT_MAX] = "";

    kill(network->pid, SIGKILL);
    const int status = process_wait(network->pid);
    network->pid = 0;
    if (read(network->complaints, complaint, sizeof complaint - 1) > 0) {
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
    struct network *network = context;
    struct error error;

    network->over = true;
    if (network->closing || network->certificate.length == 0)
        return;
    reap(network, orderly ? NULL : "sent a malformed message", &error);
    session_stop(network->session, STATUS_ERROR, "%s", error.text);
}

static void send_rules(const struct network *network, size_t first)
{
    AUTO_BUF struct buf batch = {0};

    for (size_t i = first; i < network->policy.count; i++) {
        const struct policy_rule *rule = network->policy.rules[i];

        buf_add_u16(&batch, (uint16_t)rule->terms.kind);
        buf_add_u16(&batch, rule->terms.listed);
        buf_add_u16(&batch, rule->terms.binding);
        buf_add_string(&batch, rule->text);
        if (batch.length >= RULES_BATCH_SIZE || i + 1 == network->policy.count) {
            async_channel_send(network->link, GATEWAY_RULES, batch.data, batch.length, -1);
            buf_clear(&batch);
        }
    }
}

static int send_setup(const struct network *network, struct error *error)
{
    AUTO_JSON cJSON *setup = broker_to_json(&network->broker);
    AUTO_CLOSE int roots = memfd_create("roots", MFD_CLOEXEC);

    if (roots < 0 || fd_write_all(roots, network->roots.data, network->roots.length) < 0 ||
        lseek(roots, 0, SEEK_SET) < 0)
        return error_errno(error, "cannot hand the gateway its certificates");
    json_set_flag(setup, "open", network->policy.open);
    async_channel_send_json(network->link, GATEWAY_SETUP, setup, fd_take(&roots));
    send_rules(network, 0);
    return 0;
}

static int start_gateway(struct network *network, struct error *error)
{
    const struct async_channel_handlers handlers = {on_message, on_close, network};
    int sockets[2], complaints[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_errno(error, "cannot start the gateway");
    AUTO_CLOSE int its_socket = sockets[1];
    network->link = async_channel_new(network->session->loop, sockets[0], &handlers);
    /* A pipe, since the terminal would also let it read what the user types. */
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(error, "cannot start the gateway");
    AUTO_CLOSE int its_errors = complaints[1];
    network->complaints = complaints[0];

    const struct process_options options = {
        .argv = WORDS("claude-sandbox", "gateway"),
        .program = "/proc/self/exe",
        .env = WORDS("MALLOC_ARENA_MAX=1"), /* or each lookup's thread keeps a heap of its own */
        .folder = "/",
        .fds = (const int[]){-1, -1, its_errors, its_socket},
        .fd_count = GATEWAY_SOCKET_FD + 1,
    };
    network->pid = process_start(&options, error);
    return network->pid < 0 ? -1 : send_setup(network, error);
}

static int on_allow(void *context, struct control_call *call, struct error *error)
{
    struct network *network = context;
    const cJSON *request = call->request;
    const enum rule_kind kind = json_flag(request, "read") ? RULE_READ : RULE_ALLOW;
    struct host_rule rule;

    /* Not even the rules that say which hosts are brokered are there. */
    if (network->session->config->network.offline)
        return error_set(error, "this session was started without a network");
    if (host_rule_parse(json_text_or(request, "rule", ""), &rule, error) < 0)
        return -1;
    AUTO_FREE char *text = host_rule_format(&rule);
    AUTO_FREE char *sample = xasprintf("%s%s", rule.subdomains ? "any." : "", rule.name);
    const uint16_t port = rule.port ? rule.port : PORT_HTTPS;
    struct decision decision = policy_decide(&network->policy, sample, port);

    if (decision.access == ACCESS_NONE && decision.rule)
        return error_set(error, "%s is denied by the rule %s (%s), and deny wins", text,
                         decision.rule->text, decision.rule->origin);
    cJSON *event = record_new("session", "allow");
    json_set_text(event, "rule", text);
    json_set_text(event, "access", kind == RULE_READ ? "read" : "allow");
    if (!session_record(network->session, event))
        return error_set(error, "the session is ending");

    policy_add(&network->policy, &rule, (struct rule_terms){.kind = kind, .origin = "allow"});
    send_rules(network, network->policy.count - 1);
    decision = policy_decide(&network->policy, sample, port);
    json_set_text(call->reply, "access", network_rules_describe(&decision));
    return 0;
}

static int prepare_broker(struct network *network, struct error *error)
{
    const struct session *session = network->session;
    struct broker *broker = &network->broker;

    git_scope_free(&broker->git);
    git_scope_init(&broker->git, session->config,
                   session->project ? &session->project->remotes : NULL);
    STRV_FOREACH(decoy, &session->decoys)
        decoy_add_needles(&broker->decoy_needles, decoy);
    broker->spool_folder = path_join(session->folder, "spool");
    return file_make_folders(broker->spool_folder, 0700, error);
}

static void note_reach(const struct network *network)
{
    const struct config *config = network->session->config;
    const char *base = config->network.list ? config->network.list : "the built-in list";
    const size_t readable = config->network.read.count + config->network.sets.count;
    AUTO_FREE char *allowed = strv_join(&config->network.allow, ", ");
    AUTO_BUF struct buf note = {0};

    if (config->network.offline) {
        session_note(network->session, "network", "none");
        return;
    }
    if (network->policy.open)
        buf_add_text(&note, "any public host");
    else
        buf_printf(&note, "%s%s", config->network.defaults ? base : "the model API",
                   readable ? " and your `read` hosts" : "");
    if (config->network.allow.count > NOTED_RULES_MAX)
        buf_printf(&note, "; any traffic by %zu rules", config->network.allow.count);
    else if (*allowed)
        buf_printf(&note, "; any traffic to %s", allowed);
    session_note(network->session, "network", "%s", note.data);
}

static int network_open(void *state, struct session *session, struct error *error)
{
    struct network *network = state;

    network->session = session;
    network->complaints = -1;
    if (network_rules_load(session->config, session->brokered, &network->policy, &network->broker,
                           &network->base_url, error) < 0 ||
        prepare_broker(network, error) < 0 || network_credentials_open(network, error) < 0 ||
        network_trust_open(network, error) < 0 || start_gateway(network, error) < 0)
        return -1;
    note_reach(network);
    return 0;
}

static int network_created(void *state, struct error *error)
{
    struct network *network = state;

    while (network->certificate.length == 0) {
        if (!async_channel_pump(network->link, START_TIMEOUT_MS))
            return network->pid
                       ? reap(network, network->over ? NULL : "did not start in time", error)
                       : error_set(error, "the gateway has ended");
    }
    return network_trust_share(network, error);
}

static void take_listener(void *state, enum listener_kind kind, int fd)
{
    const struct network *network = state;
    AUTO_BUF struct buf message = {0};

    buf_add_u16(&message, (uint16_t)kind);
    async_channel_send(network->link, GATEWAY_LISTENER, message.data, message.length, fd);
}

/* Connections that are still open are reported only now. */
static void stop_gateway(struct network *network)
{
    const int64_t deadline = clock_ms() + STOP_TIMEOUT_MS;
    struct error ignored;

    async_channel_send(network->link, GATEWAY_STOP, "", 0, -1);
    while (clock_ms() < deadline && async_channel_pump(network->link, STOP_TIMEOUT_MS))
        continue;
    reap(network, NULL, &ignored);
}

static void network_close(void *state)
{
    struct network *network = state;

    network->closing = true;
    if (network->pid > 0)
        stop_gateway(network);
    network_requests_close(network);
    network_credentials_close(network);
    async_channel_free(network->link);
    fd_close(&network->complaints);
    policy_free(&network->policy);
    broker_free(&network->broker);
    buf_free(&network->roots);
    buf_free(&network->certificate);
    free(network->base_url);
}

const struct feature gateway_feature = {
    .state_size = sizeof(struct network),
    .open = network_open,
    .created = network_created,
    .take_listener = take_listener,
    .verbs = (const struct control_verb[]){{"allow", on_allow}, {0}},
    .close = network_close,
};
