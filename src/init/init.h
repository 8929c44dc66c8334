/*
 * The state of the sandbox's PID 1: a static program with one thread, which shares protocol/ and
 * base/ with the supervisor and nothing else.
 */
#ifndef INIT_INIT_H
#define INIT_INIT_H

#include <netinet/in.h>
#include <sys/types.h>

#include "base/strv.h"
#include "protocol/channel.h"
#include "protocol/init.h"

#define INIT_TREES_MAX 33 /* the command, and 32 shells */
#define INIT_CMDLINE_POLLS_MAX 16
#define INIT_FAKE_IP_LISTENERS_MAX 32

/* A child of ours and its descendants, which share one seccomp filter. */
struct process_tree {
    pid_t leader;  /* the child, which leads a process group; 0 once reaped */
    int notify_fd; /* the filter's notifications; -1 once its last process is gone */
    int client;    /* the socket of `shell`, or -1 */
};

/* An exec whose arguments were unreadable, to be read from /proc/PID/cmdline once it is done. */
struct cmdline_poll {
    pid_t pid;
    int64_t deadline;
    struct buf before; /* the caller's own command line */
};

/* Our copy of a listener that the gateway was lately given for a fake IP. */
struct fake_ip_listener {
    in_addr_t address;
    uint16_t port; /* 0 for none */
    int fd;
};

struct init {
    struct channel supervisor;
    uint32_t flags;  /* SETUP_* */
    bool privileged; /* some capability was asked for */
    struct strv writable;
    struct buf filter_program;
    struct process_tree trees[INIT_TREES_MAX]; /* the command's is the first */
    struct cmdline_poll cmdline_polls[INIT_CMDLINE_POLLS_MAX];
    struct fake_ip_listener fake_ip_listeners[INIT_FAKE_IP_LISTENERS_MAX]; /* a ring */
    size_t fake_ip_listeners_opened;
    int status; /* the command's, once it has exited */
};

/* With no supervisor and no child yet. */
void init_reset(struct init *init);
/* Ends the container. */
_Noreturn void init_exit(const struct init *init);

#endif
