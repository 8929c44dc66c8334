#include "monitor/monitor.h"

#include <stdlib.h>

#include "base/decoy.h"
#include "base/text.h"
#include "monitor/command_evaluate.h"
#include "monitor/duplicate.h"
#include "monitor/field_match.h"
#include "monitor/rate_limit.h"

static const char *const response_names[] = {"log", "notify", "pause", "stop"};

struct rule_state {
    /* NULL until needed. Reported events are limited apart: forged ones crowd out no real alert. */
    struct rate_limit *observed;
    struct rate_limit *reported;
    struct threshold_totals *totals;
};

struct monitor {
    const struct config *config;
    struct strv decoy_needles;
    struct rules *rules;
    struct rule_state *states; /* one for each rule */
    struct pipeline_tracker *pipelines;
    struct duplicate_filter duplicates;
    uint64_t events;
};

/* The evaluation of one event. */
struct evaluation {
    struct monitor *monitor;
    cJSON *event;
    int64_t now_ms;
    cJSON *alerts;
    bool stops;
};

struct monitor *monitor_new(const struct config *config, const char *workspace, struct error *error)
{
    struct rules *rules = rules_load(config, workspace, error);

    if (!rules)
        return NULL;
    struct monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->config = config;
    monitor->rules = rules;
    monitor->states = xcalloc(rules->count, sizeof *monitor->states);
    monitor->pipelines = pipeline_tracker_new();
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    for (size_t i = 0; i < monitor->rules->count; i++) {
        rate_limit_free(monitor->states[i].observed);
        rate_limit_free(monitor->states[i].reported);
        field_match_totals_free(monitor->states[i].totals);
    }
    free(monitor->states);
    strv_free(&monitor->decoy_needles);
    pipeline_tracker_free(monitor->pipelines);
    rules_free(monitor->rules);
    free(monitor);
}

void monitor_add_decoy(struct monitor *monitor, const char *secret)
{
    decoy_add_needles(&monitor->decoy_needles, secret);
}

size_t monitor_rule_count(const struct monitor *monitor)
{
    size_t count = 0;

    for (size_t i = 0; i < monitor->rules->count; i++)
        count += !monitor->rules->items[i].silenced;
    return count;
}

enum alert_response monitor_response(const cJSON *alert)
{
    enum alert_response response = RESPONSE_STOP;

    while (response > RESPONSE_LOG &&
           !text_equal(json_text(alert, "response"), response_names[response]))
        response--;
    return response;
}

static cJSON *add_alert(cJSON *alerts, const struct rule *rule, const char *subject,
                        enum alert_response response)
{
    AUTO_FREE char *message = xasprintf("%s%s%s", rule->message, *subject ? ": " : "", subject);
    cJSON *alert = record_new("alert", "alert");

    record_raise(alert, rule->level);
    json_set_text(alert, "rule", rule->id);
    json_set_text(alert, "message", message);
    json_set_text(alert, "response", response_names[response]);
    cJSON_AddItemToArray(alerts, alert);
    return alert;
}

static struct rule_state *state_of(const struct monitor *monitor, const struct rule *rule)
{
    return &monitor->states[rule - monitor->rules->items];
}

static void raise_alert(struct evaluation *evaluation, const struct rule *rule, const char *subject)
{
    const struct monitor *monitor = evaluation->monitor;
    struct rule_state *state = state_of(monitor, rule);
    struct rate_limit **limit =
        json_flag(evaluation->event, "reported") ? &state->reported : &state->observed;

    record_raise(evaluation->event, rule->level);
    if (!*limit)
        *limit = rate_limit_new();

    const int64_t count = rate_limit_add(*limit, subject, evaluation->now_ms);
    if (count == 0)
        return;
    const enum alert_response response = monitor->config->monitor.responses[rule->level];
    cJSON *alert = add_alert(evaluation->alerts, rule, subject, response);
    evaluation->stops |= response == RESPONSE_STOP;
    if (count > 1)
        json_set_integer(alert, "repeats", count);
}

static void raise_for_event(struct evaluation *evaluation, const struct rule *rule)
{
    AUTO_FREE char *subject = field_match_subject(rule, evaluation->event);

    raise_alert(evaluation, rule, subject);
}

static void raise_named(struct evaluation *evaluation, const char *id)
{
    const struct rules *rules = evaluation->monitor->rules;
    const struct rule *rule = rules_find(rules, id);

    if (!rule)
        rule = rules_find(rules, "monitor.unknown-finding");
    if (rule && !rule->silenced)
        raise_for_event(evaluation, rule);
}

static void on_executed(void *context, const struct rule_match *match)
{
    struct evaluation *evaluation = context;
    struct monitor *monitor = evaluation->monitor;
    const struct match_origin origin = {monitor->events, json_integer(evaluation->event, "pid"),
                                        json_integer(evaluation->event, "ppid")};

    record_raise(evaluation->event, match->rule->level);
    if (duplicate_filter_admits(&monitor->duplicates, match, &origin))
        raise_alert(evaluation, match->rule, match->subject);
}

/*
 * What a hook reports may be forged, so it never stands in for an exec. A Bash call's text comes
 * again as its shell's argument, and is alerted on then. A typed line adds what no exec shows.
 */
static void on_reported(void *context, const struct rule_match *match)
{
    struct evaluation *evaluation = context;

    record_raise(evaluation->event, match->rule->level);
    if (record_is(evaluation->event, "tool", "typed") && match->stage == MATCH_IN_SHELL)
        raise_alert(evaluation, match->rule, match->subject);
}

/* Returns false if a cap left part of the command unread. */
static bool evaluate_command(struct evaluation *evaluation)
{
    const struct monitor *monitor = evaluation->monitor;
    const cJSON *event = evaluation->event;

    if (record_is(event, "exec", NULL))
        return command_evaluate_exec(monitor->rules, monitor->pipelines, event,
                                     &(struct match_sink){on_executed, evaluation});
    if (record_is(event, "tool", NULL) && json_text(event, "command"))
        return command_evaluate_text(monitor->rules, json_text(event, "command"),
                                     json_text(event, "cwd"),
                                     &(struct match_sink){on_reported, evaluation});
    return true;
}

/* The arguments are searched as one text, so splitting a secret among them does not hide it. */
static bool carries_decoy(const struct monitor *monitor, const cJSON *event)
{
    AUTO_BUF struct buf text = {0};

    JSON_FOREACH(argument, json_get(event, "argv")) {
        if (cJSON_IsString(argument))
            buf_add_text(&text, argument->valuestring);
    }
    return decoy_is_in(&monitor->decoy_needles, text.data, text.length);
}

static void evaluate_fields(struct evaluation *evaluation)
{
    const struct monitor *monitor = evaluation->monitor;
    const char *type = json_text(evaluation->event, "type");
    const char *finding = json_text(evaluation->event, "finding");
    const bool resumed = record_is(evaluation->event, "session", "resume");

    if (finding)
        raise_named(evaluation, finding);
    for (size_t i = 0; i < monitor->rules->count; i++) {
        const struct rule *rule = &monitor->rules->items[i];
        struct rule_state *state = &monitor->states[i];

        /* Whoever resumed the sandbox wants it paused again if it does the same. */
        if (resumed) {
            rate_limit_reset(state->observed, evaluation->now_ms);
            rate_limit_reset(state->reported, evaluation->now_ms);
        }
        if (rule->event_count && !rule->silenced && !text_equal(rule->id, finding) &&
            field_match(rule, type, evaluation->event, &state->totals, evaluation->now_ms))
            raise_for_event(evaluation, rule);
    }
}

void monitor_evaluate(struct monitor *monitor, cJSON *event, int64_t now_ms, cJSON *alerts)
{
    struct evaluation evaluation = {
        .monitor = monitor, .event = event, .now_ms = now_ms, .alerts = alerts};

    if (record_is(event, "alert", NULL))
        return;
    monitor->events++;
    if (record_is(event, "exec", NULL) && carries_decoy(monitor, event))
        raise_named(&evaluation, "command.decoy");
    const bool whole = evaluate_command(&evaluation);
    evaluate_fields(&evaluation);
    if (pattern_set_gave_up(monitor->rules->patterns) || !whole)
        raise_named(&evaluation, "monitor.too-complex");
    const bool runs_already = json_flag(event, "recovered") || json_flag(event, "ahead");
    if (record_is(event, "exec", NULL) && !runs_already && evaluation.stops)
        json_set_flag(event, "refused", true);
}

static void flush_count(cJSON *alerts, const struct rule *rule, const char *subject, int64_t *count)
{
    if (*count > 0)
        json_set_integer(add_alert(alerts, rule, subject, RESPONSE_LOG), "repeats", *count);
    *count = 0;
}

static void flush_limit(cJSON *alerts, const struct rule *rule, struct rate_limit *limit)
{
    if (!limit)
        return;
    for (size_t i = 0; i < RATE_LIMIT_SUBJECTS_MAX; i++)
        flush_count(alerts, rule, limit->entries[i].subject, &limit->entries[i].repeats);
    flush_count(alerts, rule, RATE_LIMIT_OTHERS, &limit->others);
}

void monitor_flush(struct monitor *monitor, cJSON *alerts)
{
    for (size_t i = 0; i < monitor->rules->count; i++) {
        flush_limit(alerts, &monitor->rules->items[i], monitor->states[i].observed);
        flush_limit(alerts, &monitor->rules->items[i], monitor->states[i].reported);
    }
}
