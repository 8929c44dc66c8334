/*
 * Turns events into a timeline in the agent's own commands. Folding goes by the process tree that
 * the kernel reported, never by what a hook said, and never drops a program's name or an event
 * above INFO. See docs/review.md.
 */
#ifndef AUDIT_TIMELINE_H
#define AUDIT_TIMELINE_H

#include "audit/timeline_entry.h"

struct timeline;

struct timeline *timeline_new(timeline_sink *sink, void *context);
void timeline_add(struct timeline *timeline, const cJSON *event);
/* For an alert that was just added: what broke the rule and under which command, a line each. */
char *timeline_origin(const struct timeline *timeline, const cJSON *alert);
/* Passes on what was held back in the hope of folding it, and the count of housekeeping. */
void timeline_finish(struct timeline *timeline);
void timeline_free(struct timeline *timeline);

#endif
