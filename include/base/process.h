/* Running other programs, always from an argument array. */
#ifndef BASE_PROCESS_H
#define BASE_PROCESS_H

#include <signal.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

struct process_options {
    const char *const *argv; /* argv[0] goes to search_path_resolve(), unless `program` is set */
    const char *program;
    const char *const *env; /* NULL: our own */
    const char *folder;     /* NULL: our own */
    /* The child's descriptors 0, 1, 2, 3...; -1, or none given, is /dev/null. All others close. */
    const int *fds;
    size_t fd_count;
    bool foreground; /* share our terminal's signals; otherwise it gets a session of its own */
};

/* Starts the child with default signal handling. The caller waits for it. */
pid_t process_start(const struct process_options *options, struct error *error);
/* Waits, and returns the exit status as a shell gives it. */
int process_wait(pid_t child);
int process_status(int wait_status);

/* A child's input as a file in memory, which can neither block us nor raise SIGPIPE; or -1. */
int process_input(const char *bytes, size_t count);

struct process_io {
    const char *input; /* may be NULL */
    size_t input_length;
    struct buf *output; /* NULL discards; a full buffer kills the child */
    struct buf *errors; /* NULL discards; a full buffer just stops growing */
    int64_t timeout_ms; /* 0: none */
    size_t memory_max;  /* its RLIMIT_DATA, from a moment after its start; 0: ours */
    bool interruptible; /* fail with EINTR once process_ending_signals() is readable */
};

/* The signals by which a user or a system asks a program to end. */
sigset_t process_ending_set(void);
bool process_is_ending_signal(int signal);
/* Readable while one of them is blocked and pending. Unread, that stays so. */
int process_ending_signals(void);

/* Runs to the end, ignoring options->fds. Returns the exit status, or -1 if there is none. */
int process_run(const struct process_options *options, const struct process_io *io,
                struct error *error);

#endif
