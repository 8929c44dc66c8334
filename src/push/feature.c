#include "push/feature.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "push/gate.h"
#include "push/push_wording.h"
#include "supervisor/control.h"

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

static void rewrite_remote(struct session *session, const char *url)
{
    const struct git_scope *scope = &session->push_gate->scope;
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
static void configure_git(struct session *session)
{
    rewrite_host(session, GITHUB_HOST);
    STRV_FOREACH(rule, &session->config->git.hosts)
        rewrite_host(session, rule);
    STRV_FOREACH(url, &session->config->git.repositories)
        rewrite_remote(session, url);
    if (session->project) {
        STRV_FOREACH(url, &session->project->remotes)
            rewrite_remote(session, url);
    }
    /* An upload may wait for approval, and checking locks needs the write token. */
    session_git_config(session, "lfs.activitytimeout", "0");
    session_git_config(session, "lfs.locksverify", "false");
}

static void note_pushes(struct session *session)
{
    static const char *const modes[] = {
        [PUSH_ALLOW] = "allow", [PUSH_ASK] = "ask", [PUSH_DENY] = "deny"};
    const struct config *config = session->config;
    const struct strv *repositories = &session->push_gate->scope.repositories;
    const bool nobody_answers =
        config->git.push == PUSH_ASK && !session->attended && !config->git.wait_unattended;
    AUTO_FREE char *list = strv_join(repositories, ", ");

    if (repositories->count > 0)
        session_note(session, "push", "%s%s, to %s", modes[config->git.push],
                     nobody_answers ? " (refused, with no terminal to ask on)" : "", list);
}

static int on_status(void *context, const cJSON *call, cJSON *reply, struct error *error)
{
    (void)call;
    (void)error;
    json_set_integer(reply, "waiting", (int64_t)gate_count(context, GATE_HELD));
    return 0;
}

static int on_waiting(void *context, const cJSON *call, cJSON *reply, struct error *error)
{
    const struct push_gate *gate = context;
    cJSON *ids = json_set(reply, "ids", cJSON_CreateArray());
    const struct gate_request *request;

    (void)call;
    (void)error;
    TAILQ_FOREACH(request, &gate->requests, link) {
        if (request->state == GATE_HELD)
            cJSON_AddItemToArray(ids, cJSON_CreateString(request->id.hex));
    }
    return 0;
}

static struct gate_request *find_held(const struct push_gate *gate, const cJSON *call,
                                      struct error *error)
{
    const char *id = json_text_or(call, "id", "");
    struct gate_request *request;

    TAILQ_FOREACH(request, &gate->requests, link) {
        if (request->state == GATE_HELD && text_equal(request->id.hex, id))
            return request;
    }
    error_set(error, "request %s no longer waits; nothing was done", id);
    return NULL;
}

static int on_describe(void *context, const cJSON *call, cJSON *reply, struct error *error)
{
    const struct gate_request *request = find_held(context, call, error);
    AUTO_STRV struct strv lines = {0};

    if (!request)
        return -1;
    AUTO_FREE char *title = push_wording_title(&request->facts);
    push_wording_details(&request->facts, &lines);
    /* Last, where a long list cannot scroll it away. */
    strv_add(&lines, request->verdict.reason);
    json_set_text(reply, "title", title);
    json_set_texts(reply, "lines", strv_array(&lines));
    return 0;
}

static int on_answer(void *context, const cJSON *call, cJSON *reply, struct error *error)
{
    struct gate_request *request = find_held(context, call, error);

    (void)reply;
    if (!request)
        return -1;
    if (!json_flag(call, "approve")) {
        gate_request_deny(request, json_text(call, "note"));
        return 0;
    }
    gate_request_approve(request);
    return request->state == GATE_SENT
               ? 0
               : error_set(error, "the session is stopping; nothing was sent");
}

static int open_folder(const char *path)
{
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

static int open_gate(struct session *session, struct error *error)
{
    const struct project *project = session->project;

    if (check_repositories(session->config, error) < 0)
        return -1;
    struct push_gate *gate = xcalloc(1, sizeof *gate);

    session->push_gate = gate;
    gate->session = session;
    gate->git_dir = open_folder(project ? project->git_dir : NULL);
    gate->common_dir = open_folder(project ? project->git_common_dir : NULL);
    TAILQ_INIT(&gate->requests);
    lfs_grants_init(&gate->grants);
    git_scope_init(&gate->scope, session->config, project ? &project->remotes : NULL);

    configure_git(session);
    note_pushes(session);
    control_on(session->control, "status", on_status, gate);
    control_on(session->control, "waiting", on_waiting, gate);
    control_on(session->control, "describe", on_describe, gate);
    control_on(session->control, "answer", on_answer, gate);
    return 0;
}

static void close_gate(struct session *session)
{
    struct push_gate *gate = session->push_gate;

    if (!gate)
        return;
    control_forget(session->control, gate);
    while (!TAILQ_EMPTY(&gate->requests))
        gate_request_drop(TAILQ_FIRST(&gate->requests));
    lfs_grants_free(&gate->grants);
    git_scope_free(&gate->scope);
    fd_close(&gate->git_dir);
    fd_close(&gate->common_dir);
    free(TAKE(session->push_gate));
}

const struct session_part push_gate_part = {.open = open_gate, .close = close_gate};

const struct git_scope *push_gate_scope(const struct push_gate *gate)
{
    return &gate->scope;
}
