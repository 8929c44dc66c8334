/* Holds an event's fields against a rule, and counts it towards the rule's threshold. */
#ifndef MONITOR_EVENT_JUDGE_H
#define MONITOR_EVENT_JUDGE_H

#include "monitor/rules.h"

struct event_totals; /* what a rule has counted so far; starts as NULL */

bool event_judge(const struct rule *rule, const cJSON *event, struct event_totals **totals,
                 int64_t now_ms);
void event_totals_free(struct event_totals *totals);

/* What the event is about, by the rule's template or else its most telling field. Caller frees. */
char *event_subject(const struct rule *rule, const cJSON *event);

#endif
