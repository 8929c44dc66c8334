/*
 * Hooks need no socket: every exec reaches the supervisor, so a hook reports by executing this
 * program with what it has to say. `--hook` forwards a hook's standard input as such an exec.
 */
#ifndef INIT_HOOK_H
#define INIT_HOOK_H

/* What this program does when it is not PID 1. Returns the exit status. */
int hook_main(const char *const *argv);

#endif
