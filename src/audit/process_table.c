#include "audit/process_table.h"

#include <string.h>

#include "agent/paths.h"
#include "base/digest.h"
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

static bool is_task(struct process_info *parent, const cJSON *exec)
{
    const bool in_known_wrapper = parent->in_known_wrapper;

    parent->in_known_wrapper = false;
    if (parent->role == ROLE_AGENT)
        return event_is_housekeeping(exec, HOUSEKEEPING_TASK);
    if (parent->role == ROLE_HOUSEKEEPING)
        return event_is_housekeeping(exec, HOUSEKEEPING_TASK_CHILD);
    return in_known_wrapper && event_is_housekeeping(exec, HOUSEKEEPING_WRAPPER_CHILD);
}

/* Without the program's name. */
static struct digest hash_arguments(const struct exec_view *exec)
{
    const cJSON *name = json_first(exec->argv);
    AUTO_BUF struct buf words = {0};

    for (const cJSON *word = name ? name->next : NULL; word; word = word->next)
        buf_add_string(&words, cJSON_IsString(word) ? word->valuestring : "");
    return digest_sha256(buf_text(&words), words.length);
}

/* The hook runs the image's git with its own arguments, and then looks at the outcome. */
static bool is_hooked_git(const struct process_info *hook, const struct exec_view *exec)
{
    return (exec->is_system && text_equal(exec->program, "git") &&
            memcmp(hash_arguments(exec).hex, hook->hooked_git, sizeof hook->hooked_git) == 0) ||
           event_is_housekeeping(exec->event, HOUSEKEEPING_GIT_HOOK_CHILD);
}

bool process_table_is_housekeeping(struct process_info *parent, const struct exec_view *exec,
                                   enum process_role *role)
{
    const bool has_tasks = parent->role == ROLE_AGENT || parent->role == ROLE_HOUSEKEEPING;

    if (!(has_tasks || parent->is_git_hook || parent->in_known_wrapper) ||
        !exec_view_is_ordinary(exec))
        return false;
    if (parent->is_git_hook && is_hooked_git(parent, exec))
        *role = parent->role;
    else if (is_task(parent, exec->event))
        *role = ROLE_HOUSEKEEPING;
    else
        return false;
    return true;
}

void process_table_end(struct process_table *table, int64_t pid)
{
    if (process_table_find(table, pid))
        table->slots[slot_of(pid)].begins_command = false;
}

void process_table_add(struct process_table *table, const struct process_info *process,
                       const struct exec_view *exec)
{
    struct process_info *slot = &table->slots[slot_of(process->pid)];

    /* A root lives long, and its children must remain commands however many numbers go by. */
    if (slot->pid != 0 && slot->pid != process->pid &&
        (slot->role == ROLE_ROOT || slot->role == ROLE_AGENT))
        return;
    *slot = *process;
    slot->is_git_hook = agent_is_git_hook(exec->path);
    if (slot->is_git_hook)
        memcpy(slot->hooked_git, hash_arguments(exec).hex, sizeof slot->hooked_git);
}
