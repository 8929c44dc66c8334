#include "audit/process_table.h"

#include "audit/classify.h"
#include "audit/housekeeping.h"
#include "base/text.h"

static size_t slot_of(int64_t pid)
{
    return (uint64_t)pid % PROCESS_TABLE_SLOTS;
}

const struct process_info *process_table_find(const struct process_table *table, int64_t pid)
{
    const struct process_info *process = &table->slots[slot_of(pid)];

    return pid > 0 && process->pid == pid ? process : NULL;
}

struct process_info *process_table_parent(struct process_table *table,
                                          const struct process_info *process, int64_t command)
{
    struct process_info *before = &table->slots[slot_of(process->pid)];
    struct process_info *parent = &table->slots[slot_of(process->ppid)];

    /* A number that is used again must not pass for the process that had it. */
    if (before->pid == process->pid && before->ppid == process->ppid &&
        (before->role == ROLE_HOUSEKEEPING || before->command == command))
        return before;
    return parent->pid == process->ppid ? parent : NULL;
}

static bool is_errand(struct process_info *parent, const cJSON *exec)
{
    const bool in_known_wrapper = parent->in_known_wrapper;

    parent->in_known_wrapper = false;
    if (parent->role == ROLE_AGENT)
        return housekeeping_is_errand(exec);
    if (parent->role == ROLE_HOUSEKEEPING)
        return housekeeping_is_part_of_errand(exec);
    return in_known_wrapper && housekeeping_is_guard_probe(exec);
}

bool process_table_is_housekeeping(const struct process_table *table, struct process_info *parent,
                                   const cJSON *exec, enum process_role *role)
{
    if (parent->is_git_hook && housekeeping_is_hooked_git(exec, &table->hooked_git))
        *role = parent->role;
    else if (is_errand(parent, exec))
        *role = ROLE_HOUSEKEEPING;
    else
        return false;
    return true;
}

void process_table_add(struct process_table *table, struct process_info process, const cJSON *exec)
{
    struct process_info *slot = &table->slots[slot_of(process.pid)];

    process.is_git_hook = text_equal(json_text(exec, "path"), GIT_HOOK_PATH);
    if (process.is_git_hook)
        table->hooked_git = housekeeping_git_arguments(exec);
    /* A root lives long, and its children must remain commands however many numbers go by. */
    if (slot->pid == 0 || slot->pid == process.pid ||
        (slot->role != ROLE_ROOT && slot->role != ROLE_AGENT))
        *slot = process;
}
