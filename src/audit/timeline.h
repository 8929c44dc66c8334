/*
 * Turns events into a timeline in the agent's own commands. Anything in the sandbox can imitate
 * Claude Code, so folding is built to gain an imitator nothing:
 *
 * - It goes by the process tree that the kernel reported. What a hook said never replaces, groups
 *   or explains an exec.
 * - An event above INFO is never folded. A folded program is still named, and by its whole path
 *   if it lies outside the image's /usr, /bin and /sbin.
 * - A wrapper is left out only if its text is known in full. Any other is printed once, so a
 *   release of Claude Code with a new wrapper makes the timeline longer, and no blinder.
 * - Housekeeping must come from Claude Code's own process and have a fixed, harmless form, from
 *   assets/housekeeping.json. What it starts is shown as a command, and so is a git call that
 *   fetches, or that changes a branch or a worktree.
 * - Text that is shortened says by how much. Only a name in a count is cut unmarked, at
 *   COUNTER_NAME_MAX.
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
