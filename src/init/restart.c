/*
 * A signal interrupts a call that waits for init, unless its handler has SA_RESTART. dash and
 * BusyBox catch SIGCHLD without that flag and never retry an exec, so `job & exec program` would
 * fail whenever the job ended at that moment. Neither shell needs the interruption: both wait for
 * children in sigsuspend. So their handler gets the flag. Other programs keep what they ask for.
 */
#include <signal.h>

#include "base/path.h"
#include "base/text.h"
#include "init/init.h"

/* How the kernel's struct sigaction begins. */
struct action {
    uint64_t handler;
    uint64_t flags;
};

void restart_after_sigchld(const struct seccomp_notif *call)
{
    const pid_t pid = (pid_t)call->pid;
    struct action action;

    if (!target_read(pid, call->data.args[1], &action, sizeof action) ||
        action.handler <= (uintptr_t)SIG_IGN || (action.flags & SA_RESTART))
        return;
    AUTO_FREE char *program = target_link(pid, "exe");
    action.flags |= SA_RESTART;
    if (text_in(path_name(program), WORDS("dash", "busybox")))
        target_write(pid, call->data.args[1], &action, sizeof action);
}
