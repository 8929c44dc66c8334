#include "audit/classify.h"

#include <string.h>

#include "agent/paths.h"
#include "base/path.h"
#include "base/record.h"
#include "base/text.h"

enum {
    HTTP_SERVER_ERROR = 500,
};

struct exec_view exec_view_of(const cJSON *event)
{
    struct exec_view exec = {
        .event = event, .argv = json_get(event, "argv"), .path = json_text(event, "path")};

    exec.is_system = exec.path && agent_is_system_path(exec.path);
    exec.program = exec.is_system ? path_name(exec.path) : exec.path ? exec.path : "?";
    /* Few execs have any flag, so one pass is quicker than a search for each. */
    JSON_FOREACH(field, event) {
        if (field->type & cJSON_True) {
            exec.refused |= text_equal(field->string, "refused");
            exec.unreadable |= text_equal(field->string, "unreadable");
            exec.recovered |= text_equal(field->string, "recovered");
        }
    }
    return exec;
}

bool exec_view_is_argv0_accurate(const struct exec_view *exec)
{
    const char *name = cJSON_GetStringValue(json_first(exec->argv));

    if (!name || !exec->path)
        return false;
    if (exec->is_system)
        return text_equal(exec->program, path_name(name));
    if (!strchr(name, '/'))
        return false;
    if (text_equal(exec->path, name))
        return true;
    AUTO_FREE char *named = path_normalize(json_text_or(exec->event, "cwd", "/"), name);
    return text_equal(exec->path, named);
}

bool exec_view_is_ordinary(const struct exec_view *exec)
{
    return !exec->refused && !exec->unreadable && record_level(exec->event) == LEVEL_INFO &&
           !json_get(exec->event, "omitted");
}

bool event_is_housekeeping(const cJSON *exec, enum housekeeping_role role)
{
    return housekeeping_matches(housekeeping_built_in(), role, exec);
}

bool event_is_failure(const cJSON *event)
{
    return json_integer(event, "status") != 0 ||
           text_in(json_text(event, "result"), WORDS("failed", "interrupted"));
}

/* As a push that was not approved does, or a connection that made no request. */
static bool stayed_in_gateway(const cJSON *event)
{
    return !json_text(event, "reason") && !json_text(event, "address") &&
           json_integer(event, "sent") == 0 && json_integer(event, "received") == 0;
}

/* The gateway answers for a host that does not, with a 5xx status and a reason. */
static bool was_answered(const cJSON *event)
{
    const int64_t status = json_integer(event, "status");
    const bool failed = json_text(event, "reason") != NULL;

    if (json_integer(event, "received") > 0)
        return true;
    if (record_is(event, "net", "request"))
        return status > 0 && (status < HTTP_SERVER_ERROR || !failed);
    return !failed;
}

enum contact classify_contact(const cJSON *event)
{
    if (text_equal(json_text(event, "access"), "published"))
        return CONTACT_NONE;
    if (!text_equal(json_text(event, "verdict"), "allowed"))
        return CONTACT_BLOCKED;
    if (record_is(event, "dns", NULL) || stayed_in_gateway(event))
        return CONTACT_NONE;
    return was_answered(event) ? CONTACT_REACHED : CONTACT_UNANSWERED;
}
