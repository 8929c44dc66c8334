/* Matches an event's fields against a rule, and counts it towards the rule's threshold. */
#ifndef MONITOR_FIELD_MATCH_H
#define MONITOR_FIELD_MATCH_H

#include "monitor/rules.h"

struct threshold_totals; /* what a rule has counted so far; starts as NULL */

/* `type` is the event's. */
bool field_match(const struct rule *rule, const char *type, const cJSON *event,
                 struct threshold_totals **totals, int64_t now_ms);
void field_match_totals_free(struct threshold_totals *totals);

/* What the event is about, by the rule's template or else its most telling field. Caller frees. */
char *field_match_subject(const struct rule *rule, const cJSON *event);

#endif
