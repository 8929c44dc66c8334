#include "init/pause.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "init/receiver.h"

enum {
    PTRACE_EVENT_SHIFT = 16 /* in a wait status */
};

static void release(pid_t pid)
{
    ptrace(PTRACE_DETACH, pid, NULL, NULL);
}

void pause_begin(struct init *init)
{
    init->pause.active = true;
    receiver_suspend(init);
}

void pause_end(struct init *init)
{
    struct pause *pause = &init->pause;

    pause->active = false;
    while (pause->held_count > 0)
        release(pause->held[--pause->held_count]);
    free(TAKE(pause->held));
    receiver_resume(init);
}

bool pause_admit_exec(const struct init *init, pid_t caller)
{
    /* Without EXITKILL, a session that is stopped would set the program off as init exits. */
    const unsigned long options = PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC;

    /*
     * The interrupt stops a caller whose exec fails. For one that succeeds it is not enough: it can
     * be lost when the caller is not its process's first thread.
     */
    return !init->pause.active || (ptrace(PTRACE_SEIZE, caller, NULL, options) == 0 &&
                                   ptrace(PTRACE_INTERRUPT, caller, NULL, NULL) == 0);
}

/* Only now can it be released, and only now is its number final: an exec may change a thread's. */
bool pause_take_stop(struct init *init, pid_t pid, int wait_status)
{
    struct pause *pause = &init->pause;
    const int event = wait_status >> PTRACE_EVENT_SHIFT;

    if (!WIFSTOPPED(wait_status) || (event != PTRACE_EVENT_EXEC && event != PTRACE_EVENT_STOP))
        return false;
    if (pause->active) {
        pause->held = xreallocarray(pause->held, pause->held_count + 1, sizeof *pause->held);
        pause->held[pause->held_count++] = pid;
    } else {
        release(pid);
    }
    return true;
}
