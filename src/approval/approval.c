#include "approval/approval.h"

#include "approval/opening.h"
#include "base/text.h"
#include "config/config.h"
#include "supervisor/control_client.h"
#include "workspace/held.h"

cJSON *approval_list(const char *session, struct error *error)
{
    AUTO_JSON cJSON *reply = control_call(session, "waiting", NULL, error);

    return reply ? cJSON_DetachItemFromObjectCaseSensitive(reply, "questions") : NULL;
}

/* `answer` is NULL for a verb that takes none. */
static cJSON *call_about(const char *session, const char *verb, const cJSON *question,
                         const struct approval_answer *answer, struct error *error)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();

    json_set_text(request, "id", json_text(question, "id"));
    if (answer)
        approval_answer_to_json(answer, request);
    return control_call(session, verb, request, error);
}

int approval_details(const char *session, const cJSON *question, struct strv *lines,
                     struct error *error)
{
    AUTO_JSON cJSON *reply = call_about(session, "describe", question, NULL, error);

    if (!reply || (json_get(reply, "held") && held_show(json_get(reply, "held"), lines, error) < 0))
        return -1;
    json_get_texts(json_get(reply, "lines"), lines);
    return 0;
}

/* The file is in the state folder, where no sandbox can write, so it needs no `trust`. */
static int keep_for_project(const char *session, const cJSON *question, const cJSON *save,
                            bool writes, struct error *error)
{
    const char *item = json_text_or(save, "item", "");
    AUTO_STRV struct strv results = {0};
    struct host_rule rule;

    if (config_save_item(json_text(save, "file"), json_text(save, "key"), item, error) < 0)
        return error_prefix(error, "it is approved for this session only");
    if (!text_equal(json_text(question, "kind"), "host"))
        return 0;
    if (host_rule_parse(item, &rule, error) < 0 ||
        opening_in_project(json_text(save, "repository"), session, &rule,
                           writes ? OPENING_ALLOW : OPENING_READ, &results, error) < 0)
        return error_prefix(error, "it is approved and saved, but not open in another session");
    return 0;
}

/* Before the session hears of a yes, since it tells the agent and asks no more. */
static int check_held(const char *session, const cJSON *question, struct error *error)
{
    AUTO_JSON cJSON *reply = call_about(session, "describe", question, NULL, error);

    return reply ? held_check(json_get(reply, "held"), error) : -1;
}

/* What waits for a disk or runs git is left to us, since a session's loop must not wait. */
int approval_answer(const char *session, const cJSON *question,
                    const struct approval_answer *answer, struct error *error)
{
    if (answer->choice != APPROVAL_NO && text_equal(json_text(question, "kind"), "files") &&
        check_held(session, question, error) < 0)
        return -1;
    AUTO_JSON cJSON *reply = call_about(session, "answer", question, answer, error);

    if (!reply)
        return -1;
    if (json_get(reply, "held"))
        return held_apply(json_get(reply, "held"), error);
    if (json_get(reply, "save"))
        return keep_for_project(session, question, json_get(reply, "save"), answer->writes, error);
    return 0;
}
