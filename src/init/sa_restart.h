/*
 * A signal interrupts a call that init has yet to receive, unless its handler has SA_RESTART. dash
 * and BusyBox catch SIGCHLD without that flag and never retry an exec, so `job & exec program`
 * would fail if the job ended at that moment. Neither shell needs the interruption: both wait for
 * children in sigsuspend. So their handler gets the flag. Other programs keep what they ask for.
 */
#ifndef INIT_SA_RESTART_H
#define INIT_SA_RESTART_H

#include <linux/seccomp.h>

/* Handles an rt_sigaction call that sets the action of SIGCHLD. */
void sa_restart_add(const struct seccomp_notif *call);

#endif
