/*
 * Recognises what Claude Code runs around the agent's commands. Anything inside can imitate it, so
 * only text that is known in full, or that can do no harm, counts as known. All pure.
 */
#ifndef AUDIT_HOUSEKEEPING_H
#define AUDIT_HOUSEKEEPING_H

#include "base/buf.h"
#include "base/digest.h"
#include "base/json.h"

/* The shell code before the agent's command. */
struct shell_wrapper {
    const char *text; /* points into the event */
    size_t length;
    struct digest fingerprint;
    bool known;
};

/* If an exec is one of the agent's Bash calls, appends the agent's command. */
bool housekeeping_unwrap(const cJSON *exec, struct buf *command, struct shell_wrapper *wrapper);
/* If an exec is git with Claude Code's long list of settings, appends it without them. */
bool housekeeping_shorten_git(const cJSON *exec, struct buf *out);
/* Whether an exec starts the image's Claude Code. */
bool housekeeping_is_agent(const cJSON *exec);
/* Whether an exec is one of Claude Code's own housekeeping, whoever ran it. */
bool housekeeping_is_errand(const cJSON *exec);
/* Whether it is one of the programs that such housekeeping start. */
bool housekeeping_is_part_of_errand(const cJSON *exec);
/* Whether it is the test of Claude Code's `rm` guard, with which each wrapper begins. */
bool housekeeping_is_guard_probe(const cJSON *exec);
/* Whether it is our entrypoint or one of its steps. Ask only before the command has started. */
bool housekeeping_is_set_up(const cJSON *exec);
/* A hash of git's arguments, without the program's name. */
struct digest housekeeping_git_arguments(const cJSON *exec);
/* Whether it is git as the hook runs it: with the hook's own arguments, or to look at HEAD. */
bool housekeeping_is_hooked_git(const cJSON *exec, const struct digest *arguments);
/* Whether an event is the git hook's report of an errand. */
bool housekeeping_is_errand_report(const cJSON *event);
/* Whether shell code spells out exactly these words as one of its commands. */
bool housekeeping_is_spelled(const char *code, const cJSON *argv);

#endif
