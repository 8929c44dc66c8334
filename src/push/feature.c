#include "push/feature.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "config/git_scope.h"
#include "push/gate.h"
#include "push/intake.h"
#include "push/messages.h"

static void rewrite_url(struct session *session, const char *from, const char *to)
{
    AUTO_FREE char *key = xasprintf("url.%s.insteadOf", to);

    session_git_config(session, key, from);
}

/* For submodules and dependencies, whose URLs nobody knows yet. */
static void rewrite_host(struct session *session, const char *rule)
{
    const int name_length = (int)strcspn(rule, ":");
    AUTO_FREE char *https = xasprintf("https://%s/", rule);
    AUTO_FREE char *scp = xasprintf("git@%.*s:", name_length, rule);
    AUTO_FREE char *ssh = xasprintf("ssh://git@%.*s/", name_length, rule);

    if (*rule == '*')
        return;
    rewrite_url(session, scp, https);
    rewrite_url(session, ssh, https);
}

static void rewrite_remote(const struct push_gate *gate, const char *url)
{
    struct session *session = gate->session;
    const struct git_scope *scope = &gate->scope;
    struct git_remote remote;

    if (!git_remote_parse(url, &remote))
        return;
    AUTO_FREE char *authority = git_remote_authority(remote.host, remote.port);
    AUTO_FREE char *https = xasprintf("https://%s/%s", authority, remote.path);

    if (!git_scope_has_host(scope, remote.host, remote.port))
        session_note(session, "remote", "%s gets no token or push until git.hosts names it",
                     authority);
    else if (!remote.https && !remote.has_password)
        rewrite_url(session, url, https);
}

/* No SSH key enters, and .git/config stays as it is: git is told to use HTTPS instead. */
static void configure_git(const struct push_gate *gate)
{
    struct session *session = gate->session;

    rewrite_host(session, GITHUB_HOST);
    STRV_FOREACH(rule, &session->config->git.hosts)
        rewrite_host(session, rule);
    STRV_FOREACH(url, &session->config->git.repositories)
        rewrite_remote(gate, url);
    if (session->project) {
        STRV_FOREACH(url, &session->project->remotes)
            rewrite_remote(gate, url);
    }
    /* An upload may wait for approval, and checking locks needs the write token. */
    session_git_config(session, "lfs.activitytimeout", "0");
    session_git_config(session, "lfs.locksverify", "false");
}

static void note_pushes(const struct push_gate *gate)
{
    static const char *const modes[] = {
        [PUSH_ALLOW] = "allow", [PUSH_ASK] = "ask", [PUSH_DENY] = "deny"};
    struct session *session = gate->session;
    const struct config *config = session->config;
    const struct strv *repositories = &gate->scope.repositories;
    const bool nobody_answers =
        config->git.push == PUSH_ASK && !session->attended && !config->git.wait_unattended;
    AUTO_FREE char *list = strv_join(repositories, ", ");

    if (repositories->count > 0)
        session_note(session, "push", "%s%s, to %s", modes[config->git.push],
                     nobody_answers ? " (refused, with no terminal to ask on)" : "", list);
}

static int on_status(void *context, struct control_call *call, struct error *error)
{
    (void)error;
    json_set_integer(call->reply, "waiting", (int64_t)gate_count(context, GATE_HELD));
    return 0;
}

static int on_waiting(void *context, struct control_call *call, struct error *error)
{
    const struct push_gate *gate = context;
    cJSON *ids = json_set(call->reply, "ids", cJSON_CreateArray());
    const struct gate_request *request;

    (void)error;
    TAILQ_FOREACH(request, &gate->requests, link) {
        if (request->state == GATE_HELD)
            cJSON_AddItemToArray(ids, cJSON_CreateString(request->id.hex));
    }
    return 0;
}

/* NULL if it is no request of ours: a sign-in may wait too. */
static struct gate_request *find_held(const struct push_gate *gate, struct control_call *call)
{
    struct gate_request *request;

    TAILQ_FOREACH(request, &gate->requests, link) {
        if (request->state == GATE_HELD &&
            text_equal(request->id.hex, json_text(call->request, "id"))) {
            json_set_flag(call->reply, "found", true);
            return request;
        }
    }
    return NULL;
}

static int on_describe(void *context, struct control_call *call, struct error *error)
{
    const struct gate_request *request = find_held(context, call);
    AUTO_STRV struct strv lines = {0};

    (void)error;
    if (!request)
        return 0;
    AUTO_FREE char *title = push_message_title(&request->facts);
    push_message_details(&request->facts, &lines);
    /* Last, where a long list cannot scroll it away. */
    strv_add(&lines, request->verdict.reason);
    json_set_text(call->reply, "title", title);
    json_set_texts(call->reply, "lines", strv_array(&lines));
    return 0;
}

static int on_answer(void *context, struct control_call *call, struct error *error)
{
    struct gate_request *request = find_held(context, call);

    if (!request)
        return 0;
    if (!json_flag(call->request, "approve")) {
        gate_request_deny(request, json_text(call->request, "note"));
        return 0;
    }
    gate_request_approve(request);
    return request->state != GATE_SETTLED
               ? 0
               : error_set(error, "the session is stopping; nothing was sent");
}

static int open_folder(const char *folder, const char *name)
{
    AUTO_FREE char *path = folder ? path_join(folder, name) : NULL;

    return path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int check_repositories(const struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->git.repositories.count; i++) {
        AUTO_FREE char *spelling = git_remote_spelling_of_url(config->git.repositories.items[i]);

        /* The URL is not quoted, since it may hold a password. */
        if (!spelling)
            return error_set(error,
                             "git.repositories: item %zu is not a repository's URL (write "
                             "https://HOST/OWNER/NAME or git@HOST:OWNER/NAME)",
                             i + 1);
    }
    return 0;
}

static int on_open(void *state, struct session *session, struct error *error)
{
    struct push_gate *gate = state;
    const struct project *project = session->project;

    gate->session = session;
    gate->copy = open_folder(project ? project->copy : NULL, NULL);
    gate->user_objects = open_folder(project ? project->git_common_dir : NULL, "objects");
    TAILQ_INIT(&gate->requests);
    lfs_grants_init(&gate->grants);
    if (check_repositories(session->config, error) < 0)
        return -1;
    git_scope_init(&gate->scope, session->config, project ? &project->remotes : NULL);
    configure_git(gate);
    note_pushes(gate);
    return 0;
}

static void on_authorize(void *state, struct authorization *authorization)
{
    intake_authorize(state, authorization);
}

static void on_paused(void *state)
{
    gate_send_approved(state);
}

/* The gateway has closed by now, and ended every request. */
static void on_close(void *state)
{
    struct push_gate *gate = state;

    lfs_grants_free(&gate->grants);
    git_scope_free(&gate->scope);
    fd_close(&gate->copy);
    fd_close(&gate->user_objects);
}

static const struct control_verb verbs[] = {
    {"status", on_status},
    {"waiting", on_waiting},
    {"describe", on_describe},
    {"answer", on_answer},
    {0},
};

const struct feature push_feature = {
    .state_size = sizeof(struct push_gate),
    .open = on_open,
    .authorize = on_authorize,
    .paused = on_paused,
    .verbs = verbs,
    .close = on_close,
};
