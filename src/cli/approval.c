#include "cli/approval.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/say.h"
#include "base/text.h"
#include "supervisor/control_client.h"

/* Two lists of one length. */
struct found {
    struct strv sessions;
    struct strv ids;
};

static void found_free(struct found *found)
{
    strv_free(&found->sessions);
    strv_free(&found->ids);
}

/* Either filter may be NULL. A session that ends meanwhile has nothing waiting. */
static void gather(struct found *found, const cJSON *live, const char *only_session,
                   const char *only_id)
{

    JSON_FOREACH(status, live) {
        const char *session = json_text_or(status, "id", "");
        AUTO_STRV struct strv ids = {0};
        struct error ignored;

        if (json_integer(status, "waiting") == 0 ||
            (only_session && !text_equal(session, only_session)))
            continue;
        AUTO_JSON cJSON *reply = control_call(session, "waiting", NULL, &ignored);
        json_get_texts(json_get(reply, "ids"), &ids);
        STRV_FOREACH(id, &ids) {
            if (!only_id || text_equal(id, only_id)) {
                strv_add(&found->sessions, session);
                strv_add(&found->ids, id);
            }
        }
    }
}

static cJSON *call_about(const char *id)
{
    cJSON *call = cJSON_CreateObject();

    json_set_text(call, "id", id);
    return call;
}

/* Each feature that holds requests looks for the id, and the one that has it says so. */
static cJSON *call_holder(const char *session, const char *verb, const cJSON *call,
                          struct error *error)
{
    AUTO_JSON cJSON *reply = control_call(session, verb, call, error);

    if (!reply || json_flag(reply, "found"))
        return TAKE(reply);
    error_set(error, "request %s no longer waits; nothing was done", json_text(call, "id"));
    return NULL;
}

static int show(const char *session, const char *id, struct error *error)
{
    AUTO_JSON cJSON *call = call_about(id);
    AUTO_JSON cJSON *reply = call_holder(session, "describe", call, error);
    AUTO_STRV struct strv lines = {0};
    AUTO_FREE char *title = text_escaped(json_text_or(reply, "title", ""));

    if (!reply)
        return -1;
    printf("Request %s of session %s: %s\n", id, session, title);
    json_get_texts(json_get(reply, "lines"), &lines);
    STRV_FOREACH(line, &lines) {
        AUTO_FREE char *escaped = text_escaped(line);
        printf("  %s\n", escaped);
    }
    /* What could not be shown must not be approved. */
    return fflush(stdout) == 0 && !ferror(stdout) ? 0 : error_errno(error, "cannot show it");
}

static int find_and_show(struct found *found, const char *wanted, struct error *error)
{
    AUTO_JSON cJSON *live = control_list();

    JSON_FOREACH(status, live) {
        if (text_in(json_text(status, "state"), WORDS(CONTROL_SUSPENDED, CONTROL_SILENT)))
            say("session %s does not answer, so its requests are left out; see `claude-sandbox ps`",
                json_text_or(status, "id", ""));
    }
    gather(found, live, NULL, wanted);
    if (wanted && found->ids.count == 0) {
        AUTO_FREE char *session = control_choose(wanted, error);
        if (!session)
            return error_set(error,
                             "\"%s\" is neither a waiting request nor a live session; "
                             "see `claude-sandbox approve --show`",
                             wanted);
        gather(found, live, session, NULL);
    }
    for (size_t i = 0; i < found->ids.count; i++) {
        if (show(found->sessions.items[i], found->ids.items[i], error) < 0)
            return -1;
    }
    return 0;
}

int approval_choose(struct approval *chosen, const char *wanted, struct error *error)
{
    __attribute__((cleanup(found_free))) struct found found = {0};

    if (find_and_show(&found, wanted, error) < 0)
        return -1;
    if (found.ids.count == 0)
        return error_set(error, "no request waits for an answer");
    if (found.ids.count > 1)
        return error_set(error, "%zu requests wait; name one by its id, such as %s",
                         found.ids.count, found.ids.items[0]);
    *chosen = (struct approval){xstrdup(found.sessions.items[0]), xstrdup(found.ids.items[0])};
    return 0;
}

int approval_show(const char *wanted, struct error *error)
{
    __attribute__((cleanup(found_free))) struct found found = {0};

    if (find_and_show(&found, wanted, error) < 0)
        return -1;
    if (found.ids.count == 0)
        puts("No request waits for an answer.");
    return 0;
}

void approval_free(struct approval *chosen)
{
    free(chosen->session);
    free(chosen->id);
    *chosen = (struct approval){0};
}

static int answer(const struct approval *chosen, bool approve, const char *note,
                  struct error *error)
{
    AUTO_JSON cJSON *call = call_about(chosen->id);
    AUTO_FREE char *one_line = note ? text_escaped(note) : NULL;

    json_set_flag(call, "approve", approve);
    json_set_text(call, "note", one_line);
    AUTO_JSON cJSON *reply = call_holder(chosen->session, "answer", call, error);
    if (!reply)
        return -1;
    printf("%s %s.\n", approve ? "Approved" : "Denied", chosen->id);
    return 0;
}

int approval_approve(const struct approval *chosen, struct error *error)
{
    return answer(chosen, true, NULL, error);
}

int approval_deny(const struct approval *chosen, const char *note, struct error *error)
{
    return answer(chosen, false, note, error);
}
