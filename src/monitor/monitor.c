#include "monitor/monitor.h"

#include <stdlib.h>

#include "base/decoy.h"
#include "base/text.h"
#include "monitor/command_judge.h"
#include "monitor/echo.h"
#include "monitor/event_judge.h"
#include "monitor/fold.h"

static const char *const response_names[] = {"log", "notify", "pause", "stop"};

struct rule_state {
    /* NULL until needed. Reported events fold apart, so forged ones crowd out no real alert. */
    struct fold *observed;
    struct fold *reported;
    struct event_totals *totals;
};

struct monitor {
    const struct config *config;
    struct strv decoy_needles;
    struct rules *rules;
    struct rule_state *states; /* one for each rule */
    struct pipes *pipes;
    struct echoes echoes;
    uint64_t events;
};

/* The judging of one event. */
struct hearing {
    struct monitor *monitor;
    cJSON *event;
    int64_t now_ms;
    cJSON *alerts;
    bool stops;
};

struct monitor *monitor_new(const struct config *config, const struct places *places,
                            struct error *error)
{
    struct rules *rules = rules_load(config, places, error);

    if (!rules)
        return NULL;
    struct monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->config = config;
    monitor->rules = rules;
    monitor->states = xcalloc(rules->count, sizeof *monitor->states);
    monitor->pipes = pipes_new();
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    for (size_t i = 0; i < monitor->rules->count; i++) {
        fold_free(monitor->states[i].observed);
        fold_free(monitor->states[i].reported);
        event_totals_free(monitor->states[i].totals);
    }
    free(monitor->states);
    strv_free(&monitor->decoy_needles);
    pipes_free(monitor->pipes);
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

enum response monitor_response(const cJSON *alert)
{
    enum response response = RESPONSE_STOP;

    while (response > RESPONSE_LOG &&
           !text_equal(json_text(alert, "response"), response_names[response]))
        response--;
    return response;
}

static cJSON *add_alert(cJSON **alerts, const struct rule *rule, const char *subject,
                        enum response response)
{
    AUTO_FREE char *message = xasprintf("%s%s%s", rule->message, *subject ? ": " : "", subject);
    cJSON *alert = record_new("alert", "alert");

    record_raise(alert, rule->level);
    json_set_text(alert, "rule", rule->id);
    json_set_text(alert, "message", message);
    json_set_text(alert, "response", response_names[response]);
    if (!*alerts)
        *alerts = cJSON_CreateArray();
    cJSON_AddItemToArray(*alerts, alert);
    return alert;
}

static struct rule_state *state_of(const struct monitor *monitor, const struct rule *rule)
{
    return &monitor->states[rule - monitor->rules->items];
}

static void raise_alert(struct hearing *hearing, const struct rule *rule, const char *subject)
{
    const struct monitor *monitor = hearing->monitor;
    struct rule_state *state = state_of(monitor, rule);
    struct fold **fold =
        json_flag(hearing->event, "reported") ? &state->reported : &state->observed;

    record_raise(hearing->event, rule->level);
    if (!*fold)
        *fold = fold_new();

    const int64_t count = fold_add(*fold, subject, hearing->now_ms);
    if (count == 0)
        return;
    const enum response response = monitor->config->monitor.responses[rule->level];
    cJSON *alert = add_alert(&hearing->alerts, rule, subject, response);
    hearing->stops |= response == RESPONSE_STOP;
    if (count > 1)
        json_set_integer(alert, "repeats", count);
}

static void raise_for_event(struct hearing *hearing, const struct rule *rule)
{
    AUTO_FREE char *subject = event_subject(rule, hearing->event);

    raise_alert(hearing, rule, subject);
}

static void raise_named(struct hearing *hearing, const char *id)
{
    const struct rules *rules = hearing->monitor->rules;
    const struct rule *rule = rules_find(rules, id);

    if (!rule)
        rule = rules_find(rules, "monitor.unknown-finding");
    if (rule && !rule->silenced)
        raise_for_event(hearing, rule);
}

static void on_executed(void *context, const struct sighting *sighting)
{
    struct hearing *hearing = context;
    struct monitor *monitor = hearing->monitor;
    const struct echo_place place = {monitor->events, json_integer(hearing->event, "pid"),
                                     json_integer(hearing->event, "ppid")};

    record_raise(hearing->event, sighting->rule->level);
    if (echo_is_new(&monitor->echoes, sighting, &place))
        raise_alert(hearing, sighting->rule, sighting->subject);
}

/*
 * What a hook reports may be forged, so it never stands in for an exec. A Bash call's text comes
 * again as its shell's argument, and is alerted on then. A typed line adds what no exec shows.
 */
static void on_reported(void *context, const struct sighting *sighting)
{
    struct hearing *hearing = context;

    record_raise(hearing->event, sighting->rule->level);
    if (record_is(hearing->event, "tool", "typed") && sighting->stage == SIGHTING_IN_SHELL)
        raise_alert(hearing, sighting->rule, sighting->subject);
}

/* Returns false if a cap left part of the command unread. */
static bool hear_command(struct hearing *hearing)
{
    const struct monitor *monitor = hearing->monitor;
    const cJSON *event = hearing->event;

    if (record_is(event, "exec", NULL))
        return command_judge_exec(monitor->rules, monitor->pipes, event,
                                  &(struct sighting_sink){on_executed, hearing});
    if (record_is(event, "tool", NULL) && json_text(event, "command"))
        return command_judge_text(monitor->rules, json_text(event, "command"),
                                  json_text(event, "cwd"),
                                  &(struct sighting_sink){on_reported, hearing});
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

static void hear_fields(struct hearing *hearing)
{
    const struct monitor *monitor = hearing->monitor;
    const char *finding = json_text(hearing->event, "finding");
    const bool resumed = record_is(hearing->event, "session", "resume");

    if (finding)
        raise_named(hearing, finding);
    for (size_t i = 0; i < monitor->rules->count; i++) {
        const struct rule *rule = &monitor->rules->items[i];
        struct rule_state *state = &monitor->states[i];

        /* Whoever resumed the sandbox wants it paused again if it does the same. */
        if (resumed) {
            fold_reopen(state->observed, hearing->now_ms);
            fold_reopen(state->reported, hearing->now_ms);
        }
        if (rule->event_count && !rule->silenced && !text_equal(rule->id, finding) &&
            event_judge(rule, hearing->event, &state->totals, hearing->now_ms))
            raise_for_event(hearing, rule);
    }
}

cJSON *monitor_judge(struct monitor *monitor, cJSON *event, int64_t now_ms)
{
    struct hearing hearing = {.monitor = monitor, .event = event, .now_ms = now_ms};

    if (record_is(event, "alert", NULL))
        return NULL;
    monitor->events++;
    if (record_is(event, "exec", NULL) && carries_decoy(monitor, event))
        raise_named(&hearing, "command.decoy");
    const bool whole = hear_command(&hearing);
    hear_fields(&hearing);
    if (pattern_book_gave_up(monitor->rules->patterns) || !whole)
        raise_named(&hearing, "monitor.too-complex");
    if (record_is(event, "exec", NULL) && !json_flag(event, "recovered") && hearing.stops)
        json_set_flag(event, "refused", true);
    return hearing.alerts;
}

static void flush_count(cJSON **alerts, const struct rule *rule, const char *subject,
                        int64_t *count)
{
    if (*count > 0)
        json_set_integer(add_alert(alerts, rule, subject, RESPONSE_LOG), "repeats", *count);
    *count = 0;
}

static void flush_fold(cJSON **alerts, const struct rule *rule, struct fold *fold)
{
    if (!fold)
        return;
    for (size_t i = 0; i < FOLD_SUBJECTS_MAX; i++)
        flush_count(alerts, rule, fold->entries[i].subject, &fold->entries[i].repeats);
    flush_count(alerts, rule, FOLD_OTHERS, &fold->others);
}

cJSON *monitor_flush(struct monitor *monitor)
{
    cJSON *alerts = NULL;

    for (size_t i = 0; i < monitor->rules->count; i++) {
        flush_fold(&alerts, &monitor->rules->items[i], monitor->states[i].observed);
        flush_fold(&alerts, &monitor->rules->items[i], monitor->states[i].reported);
    }
    return alerts;
}
