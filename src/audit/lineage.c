#include "audit/lineage.h"

#include "audit/housekeeping.h"
#include "audit/trait.h"
#include "base/text.h"

static size_t slot_of(int64_t pid)
{
    return (uint64_t)pid % LINEAGE_SLOTS;
}

const struct process *lineage_find(const struct lineage *lineage, int64_t pid)
{
    const struct process *process = &lineage->slots[slot_of(pid)];

    return pid > 0 && process->pid == pid ? process : NULL;
}

struct process *lineage_parent(struct lineage *lineage, const struct process *process,
                               int64_t command)
{
    struct process *before = &lineage->slots[slot_of(process->pid)];
    struct process *parent = &lineage->slots[slot_of(process->ppid)];

    /* A number that is used again must not pass for the process that had it. */
    if (before->pid == process->pid && before->ppid == process->ppid &&
        (before->role == ROLE_ERRAND || before->command == command))
        return before;
    return parent->pid == process->ppid ? parent : NULL;
}

static bool is_errand(struct process *parent, const cJSON *exec)
{
    const bool probes_guard = parent->probes_guard;

    parent->probes_guard = false;
    if (parent->role == ROLE_AGENT)
        return housekeeping_is_errand(exec);
    if (parent->role == ROLE_ERRAND)
        return housekeeping_is_part_of_errand(exec);
    return probes_guard && housekeeping_is_guard_probe(exec);
}

bool lineage_is_housekeeping(const struct lineage *lineage, struct process *parent,
                             const cJSON *exec, enum role *role)
{
    if (parent->hooks_git && housekeeping_is_hooked_git(exec, &lineage->hooked_git))
        *role = parent->role;
    else if (is_errand(parent, exec))
        *role = ROLE_ERRAND;
    else
        return false;
    return true;
}

void lineage_keep(struct lineage *lineage, struct process process, const cJSON *exec)
{
    struct process *slot = &lineage->slots[slot_of(process.pid)];

    process.hooks_git = text_equal(json_text(exec, "path"), GIT_HOOK_PATH);
    if (process.hooks_git)
        lineage->hooked_git = housekeeping_git_arguments(exec);
    /* A root lives long, and its children must remain commands however many numbers go by. */
    if (slot->pid == 0 || slot->pid == process.pid ||
        (slot->role != ROLE_ROOT && slot->role != ROLE_AGENT))
        *slot = process;
}
