#include "audit/activity.h"

#include <stdio.h>

#include "audit/classify.h"
#include "audit/describe.h"
#include "base/text.h"

enum {
    TEXT_MAX = 300,
};

static void set_text(struct buf *text, const cJSON *event)
{
    buf_clear(text);
    describe_event(text, event);
    describe_clip(text, 0, TEXT_MAX);
}

static void set_doing(struct activity *activity, const cJSON *event)
{
    set_text(&activity->doing, event);
    snprintf(activity->since.text, sizeof activity->since.text, "%s",
             json_text_or(event, "time", ""));
}

/* Under Claude Code, the execs before its first tool call are its own preparations. */
static void add_exec(struct activity *activity, const cJSON *exec)
{
    set_doing(activity, exec);
    activity->follows_reports = event_is_housekeeping(exec, HOUSEKEEPING_AGENT);
}

void activity_add(struct activity *activity, const cJSON *event)
{
    const char *type = json_text(event, "type"), *action = json_text(event, "action");

    if (text_equal(type, "exec")) {
        if (!activity->follows_reports && text_equal(action, "exec"))
            add_exec(activity, event);
    } else if (text_equal(type, "tool") && text_in(action, WORDS("call", "typed"))) {
        set_doing(activity, event);
        activity->follows_reports = true;
    } else if (text_equal(type, "alert") && record_level(event) > LEVEL_INFO) {
        set_text(&activity->last_alert, event);
    }
}

void activity_report(const struct activity *activity, const struct log_stats *stats, cJSON *reply)
{
    cJSON *alerts = json_set(reply, "alerts", cJSON_CreateObject());

    if (activity->doing.length > 0) {
        json_set_text(reply, "doing", buf_text(&activity->doing));
        json_set_text(reply, "doing_since", activity->since.text);
    }
    for (enum level level = LEVEL_WARN; level < LEVEL_COUNT; level++) {
        if (stats->alerts[level].times > 0)
            json_set_integer(alerts, level_name(level), stats->alerts[level].times);
    }
    if (activity->last_alert.length > 0)
        json_set_text(reply, "last_alert", buf_text(&activity->last_alert));
}

void activity_free(struct activity *activity)
{
    buf_free(&activity->doing);
    buf_free(&activity->last_alert);
}
