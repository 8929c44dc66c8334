/* The processes that a timeline has met, and how it shows their children. */
#ifndef AUDIT_PROCESS_TABLE_H
#define AUDIT_PROCESS_TABLE_H

#include "audit/classify.h"

#define PROCESS_TABLE_SLOTS 65536 /* the children of a process without one count as direct */

/* Says how a process's children are shown. */
enum process_role {
    ROLE_ROOT,         /* as commands */
    ROLE_AGENT,        /* the same, but for housekeeping */
    ROLE_COMMAND,      /* the first few in full, unless the command spells them out */
    ROLE_HOUSEKEEPING, /* as commands, but for housekeeping */
    ROLE_DESCENDANT,   /* by name */
};

struct process_info {
    int64_t pid;
    int64_t ppid;
    int64_t command; /* its number, counted from 1 */
    enum process_role role;
    bool in_known_wrapper; /* its next child may be the wrapper's own */
    bool is_git_hook;
    char hooked_git[32];  /* the start of the hash of the arguments that it then got */
    bool begins_command;  /* so its status is the command's */
    bool under_bash_call; /* its command is a Bash call */
};

/* Start from {0}. */
struct process_table {
    struct process_info slots[PROCESS_TABLE_SLOTS];
};

/* These two return NULL for a process that was not seen to exec. */
const struct process_info *process_table_find(const struct process_table *table, int64_t pid);
/* The program that a process ran before, else its parent. `command` is the latest one's number. */
struct process_info *process_table_parent(struct process_table *table,
                                          const struct process_info *process, int64_t command);
/* Whether an exec is ordinary, and housekeeping under this parent; if so, sets its role. */
bool process_table_is_housekeeping(struct process_info *parent, const struct exec_view *exec,
                                   enum process_role *role);
/* Its number may come back on a process that never calls exec. */
void process_table_end(struct process_table *table, int64_t pid);
void process_table_add(struct process_table *table, const struct process_info *process,
                       const struct exec_view *exec);

#endif
