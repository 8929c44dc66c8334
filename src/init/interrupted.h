/* Turns an observed call's EINTR into a restart, which depends on the processor. */
#ifndef INIT_INTERRUPTED_H
#define INIT_INTERRUPTED_H

#include <sys/types.h>

/*
 * Results that never leave the kernel. On the way out, the first becomes EINTR if a handler without
 * SA_RESTART runs, and the second always makes the call again.
 */
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513

/* Arm decides on a restart before the tracer is asked, and keeps the decision out of its reach. */
#ifdef __x86_64__
#define INTERRUPTED_CALLS_RESTART 1
#else
#define INTERRUPTED_CALLS_RESTART 0
#endif

/* For a tracee that has stopped to be given this signal. */
void interrupted_call_restart(pid_t thread, int signal);

#endif
