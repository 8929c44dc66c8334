/*
 * PID 1 of the sandbox: a static program with one thread, which shares the wire format and base/
 * with the host and nothing else. This header joins its few files.
 */
#ifndef INIT_INIT_H
#define INIT_INIT_H

#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"
#include "protocol/channel.h"
#include "protocol/init.h"

#define INIT_FAMILIES_MAX 33 /* the command, and 32 shells */
#define INIT_RECOVERIES_MAX 16
#define INIT_DOORS_MAX 32
#define INIT_PAGE 4096 /* no read crosses a multiple of it, as the next page may be missing */

/* A child of ours and its descendants, which share one filter. */
struct family {
    pid_t leader; /* 0 once reaped */
    int filter;   /* its notifications; -1 once the last member is gone */
    int client;   /* the socket of `shell`, or -1 */
};

/* An exec whose arguments were unreadable, to be read from the new process. */
struct recovery {
    pid_t pid;
    int64_t deadline;
    struct buf before; /* the caller's own command line */
};

/* A copy of a listener that the gateway was lately given for a stand-in address. */
struct door {
    in_addr_t address;
    uint16_t port; /* 0 for none */
    int fd;
};

/* The page of a process that was read last, since its strings mostly lie side by side. */
struct page {
    pid_t pid;
    bool loaded;
    uint64_t start;
    char bytes[INIT_PAGE];
};

struct init {
    struct channel host;
    uint32_t flags;
    bool privileged; /* some capability was asked for */
    struct strv writable;
    struct buf filter_program;
    struct family families[INIT_FAMILIES_MAX]; /* the command's is the first */
    struct recovery recoveries[INIT_RECOVERIES_MAX];
    struct door doors[INIT_DOORS_MAX];
    size_t doors_opened;
    int status; /* the command's, once it has exited */
};

/* main.c: ends the container. */
_Noreturn void init_exit(const struct init *init);

/* host.c. These exit when the host is gone. */
void host_connect(struct init *init);
void host_send(const struct init *init, enum wire_type type, const struct buf *payload, int fd);
void host_receive(struct init *init, struct channel_message *message);
/* Reads once, and carries out what came. */
void host_serve(struct init *init);
/* Returns 0 or an errno value, carrying out what comes before it. */
int host_await_verdict(struct init *init);

/* checks.c: whether the engine really gave us the container that was asked for. */
int checks_run(const struct init *init, uint64_t capabilities, struct error *error);

/* sockets.c */
int sockets_listen(const struct init *init, enum listener_kind kind, in_addr_t address,
                   uint16_t port, struct error *error);
/* Sees to it that the gateway listens there, unless the sandbox itself does. */
void sockets_open_door(struct init *init, in_addr_t address, uint16_t port);
int sockets_dial(uint16_t port);

/* filter.c */
int filter_compile(struct init *init, struct error *error);
/* In a child. Returns the descriptor for its notifications, or -1 with errno set. */
int filter_install(const struct init *init);

/* spawn.c */
int spawn_command(struct init *init, const char *const *argv, struct error *error);
/* Takes the socket. */
void spawn_shell(struct init *init, int client);

/* observe.c: handles one notification. */
void observe(struct init *init, int filter);

/* exec.c. Returns 0 to let the call go ahead, or an errno value. */
int exec_observe(struct init *init, int filter, const struct seccomp_notif *call);
/* Returns whether any recovery is still open. */
bool exec_recover(struct init *init);

/* restart.c: handles a call that sets the action of SIGCHLD. */
void restart_after_sigchld(const struct seccomp_notif *call);

/* target.c: reading another process. */
bool target_read(pid_t pid, uint64_t address, void *out, size_t count);
bool target_write(pid_t pid, uint64_t address, void *bytes, size_t count);
/* Appends the string and its NUL. Returns 0, EFAULT, EPERM or E2BIG. */
int target_read_string(struct page *page, uint64_t address, struct buf *out);
/* A link in /proc/PID, or "". The caller frees it. */
char *target_link(pid_t pid, const char *name);
/* A file in /proc/PID. */
bool target_file(pid_t pid, const char *name, struct buf *out);
/* A path from a folder's descriptor or AT_FDCWD, with any ".." left in. The caller frees it. */
char *target_join(pid_t pid, int folder, const char *path);

/* jobs.c: tells the host what still runs. */
void jobs_report(const struct init *init);

/* hook.c: what this program does when a hook runs it. */
int hook_main(const char *const *argv);

#endif
