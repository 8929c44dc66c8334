#include "init/sa_restart.h"

#include <signal.h>

#include "base/path.h"
#include "base/text.h"
#include "init/proc.h"

/* How the kernel's struct sigaction begins. */
struct kernel_sigaction {
    uint64_t handler;
    uint64_t flags;
};

void sa_restart_add(const struct seccomp_notif *call)
{
    const pid_t pid = (pid_t)call->pid;
    struct kernel_sigaction action;

    if (!proc_read_memory(pid, call->data.args[1], &action, sizeof action) ||
        action.handler <= (uintptr_t)SIG_IGN || (action.flags & SA_RESTART))
        return;
    AUTO_FREE char *program = proc_read_link(pid, "exe");
    action.flags |= SA_RESTART;
    if (text_in(path_name(program), WORDS("dash", "busybox")))
        proc_write_memory(pid, call->data.args[1], &action, sizeof action);
}
