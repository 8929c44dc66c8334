/*
 * The state of the sandbox's PID 1: a static program, which knows nothing of the supervisor but
 * protocol/init.h. Only the main thread changes it; see also init/receiver.h.
 */
#ifndef INIT_INIT_H
#define INIT_INIT_H

#include <sys/types.h>

#include "init/call.h"
#include "init/shared_folders.h"
#include "init/verdicts.h"
#include "protocol/channel.h"
#include "protocol/init.h"

#define INIT_TREES_MAX 33 /* the command, and 32 shells */
#define INIT_CMDLINE_POLLS_MAX 16
#define INIT_HANDOVERS_MAX 64

/* A child of ours and its descendants, which share one seccomp filter. */
struct process_tree {
    pid_t leader;          /* the child, which leads a process group; 0 once reaped */
    int notify_fd;         /* the filter's notifications; -1 once its last process is gone */
    int64_t began_ms;      /* 0 until there has been a leader */
    struct channel client; /* of `shell`; its descriptor is -1 if there is none */
    int terminal;          /* the leader's, for as long as the client can resize it; or -1 */
};

/* An exec whose arguments were unreadable, to be read from /proc/PID/cmdline once it is done. */
struct cmdline_poll {
    pid_t pid;
    int64_t deadline;
    struct buf before; /* the caller's own command line */
};

/* The two pipes between the main thread and the one in receiver.c. */
struct receiver {
    int orders[2];
    int receipts[2];
    pid_t thread_id;
};

/* A thread of ours that a debugger has asked for, and that has yet to stop. */
struct handover {
    pid_t thread; /* 0 for a free place */
    bool awaited; /* the debugger's call has no answer yet */
    struct observed_call call;
};

struct tracer {
    struct handover handovers[INIT_HANDOVERS_MAX];
    pid_t *held; /* stopped at the end of an exec; at most one for each call that was let through */
    size_t held_count;
};

struct init {
    struct channel supervisor;
    struct channel sidecar; /* closed unless there is one */
    uint32_t flags;         /* SETUP_* */
    bool privileged;        /* a program may have a root folder or mounts of its own */
    bool interruptible;     /* the kernel lacks a flag that keeps signals from an observed call */
    struct buf filter_program;
    struct process_tree trees[INIT_TREES_MAX]; /* the command's is the first */
    struct cmdline_poll cmdline_polls[INIT_CMDLINE_POLLS_MAX];
    struct verdicts verdicts;
    struct receiver receiver;
    struct tracer tracer;
    struct shared_folders shared_folders;
    bool paused;
    int https_listener; /* our copy of the gateway's, or -1 */
    _Atomic int status; /* the command's, once it has exited */
};

/* With no supervisor and no child yet. */
void init_reset(struct init *init);
/* Ends the container. */
_Noreturn void init_exit(const struct init *init);

#endif
