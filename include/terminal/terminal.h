/* The user's terminal, on standard input and output. */
#ifndef TERMINAL_TERMINAL_H
#define TERMINAL_TERMINAL_H

#include <stdbool.h>
#include <sys/ioctl.h>

bool terminal_is_present(void);
/* Whether we were started with SIGHUP ignored, as by nohup, and so are to outlive the terminal. */
bool terminal_hangup_is_ignored(void);
/*
 * Blocks the signals in a list that ends with 0, and returns a descriptor that reads them without
 * waiting, or -1. A SIGHUP that is ignored stays so.
 */
int terminal_catch_signals(const int *numbers);
/* 24 by 80 if it does not say. */
struct winsize terminal_size(void);

/* In a shell's background job, stops until `fg`. Signals must be able to end us meanwhile. */
void terminal_await_foreground(void);
/* The old modes come back even if this process is killed. */
void terminal_make_raw(void);
/* The same for input alone. */
void terminal_take_keys(void);
void terminal_restore(void);
bool terminal_is_raw(void);
/* Never waits. */
void terminal_ring(void);

#endif
