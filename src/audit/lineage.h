/* The processes that a timeline has met, and the part that each plays in it. For story.c. */
#ifndef AUDIT_LINEAGE_H
#define AUDIT_LINEAGE_H

#include "base/digest.h"
#include "base/json.h"

#define LINEAGE_SLOTS 65536 /* the children of a process without one count as direct */

/* Says how a process's children are shown. */
enum role {
    ROLE_ROOT,    /* as commands */
    ROLE_AGENT,   /* the same, but for housekeeping */
    ROLE_COMMAND, /* the first few in full, unless the command spells them out */
    ROLE_ERRAND,  /* as commands, but for housekeeping */
    ROLE_INNER,   /* by name */
};

struct process {
    int64_t pid;
    int64_t ppid;
    int64_t command; /* its number, counted from 1 */
    enum role role;
    bool probes_guard; /* its next child may be the test of Claude Code's `rm` guard */
    bool hooks_git;
    bool under_shell_code; /* its command is a Bash call */
};

/* Start from {0}. */
struct lineage {
    struct process slots[LINEAGE_SLOTS];
    struct digest hooked_git; /* the arguments that the git hook last got */
};

/* These two return NULL for a process that was not seen to exec. */
const struct process *lineage_find(const struct lineage *lineage, int64_t pid);
/* The program that a process ran before, else its parent. `command` is the latest one's number. */
struct process *lineage_parent(struct lineage *lineage, const struct process *process,
                               int64_t command);
/* Whether an exec is housekeeping when this parent starts it; if so, sets the role that it gets. */
bool lineage_is_housekeeping(const struct lineage *lineage, struct process *parent,
                             const cJSON *exec, enum role *role);
void lineage_keep(struct lineage *lineage, struct process process, const cJSON *exec);

#endif
