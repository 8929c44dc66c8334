/*
 * Turns events into a timeline in the agent's own commands. Folding goes by the process tree that
 * the kernel reported, never by what a hook said, and never drops a program's name or an event
 * above INFO. See docs/review.md.
 */
#ifndef AUDIT_STORY_H
#define AUDIT_STORY_H

#include "audit/teller.h"

struct story;

struct story *story_new(entry_sink *sink, void *context);
void story_add(struct story *story, const cJSON *event);
/* For an alert that was just added: what broke the rule and under which command, a line each. */
char *story_origin(const struct story *story, const cJSON *alert);
/* Passes on what was held back in the hope of folding it, and the count of housekeeping. */
void story_finish(struct story *story);
void story_free(struct story *story);

#endif
