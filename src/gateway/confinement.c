#include "gateway/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/path.h"
#include "base/text.h"

#define SOCKET_TYPE_BITS 0xf
#define ANY_INT 0xffffffffU

/* A name that this machine's architecture lacks is passed over. */
static const char *const plain_calls[] = {
    /* Descriptors that are already open. */
    "read",
    "readv",
    "pread64",
    "write",
    "writev",
    "lseek",
    "close",
    "dup3",
    "splice",
    "pipe",
    "pipe2",
    "eventfd2",
    "memfd_create",
    "fstat",
    "newfstatat",
    "stat",
    "statx",
    /* Sockets; `socket` itself is limited below. Netlink needs `bind`, but nothing may listen. */
    "accept4",
    "bind",
    "connect",
    "shutdown",
    "getsockname",
    "getpeername",
    "getsockopt",
    "setsockopt",
    "recvfrom",
    "recvmsg",
    "sendto",
    "sendmsg",
    "sendmmsg",
    /* Waiting. */
    "epoll_ctl",
    "epoll_wait",
    "epoll_pwait",
    "epoll_pwait2",
    "poll",
    "ppoll",
    "futex",
    "nanosleep",
    "clock_nanosleep",
    "sched_yield",
    "restart_syscall",
    /* Memory, and the threads in which libcurl resolves names. */
    "brk",
    "mmap",
    "mremap",
    "munmap",
    "mprotect",
    "madvise",
    "rseq",
    "set_robust_list",
    "sched_getaffinity",
    "sigaltstack",
    "rt_sigaction",
    "rt_sigprocmask",
    "rt_sigreturn",
    "exit",
    "exit_group",
    /* Facts about ourselves. */
    "clock_gettime",
    "gettimeofday",
    "time",
    "getrandom",
    "getpid",
    "gettid",
    "getuid",
    "geteuid",
    "getgid",
    "getegid",
    "uname",
    "sysinfo",
    NULL,
};

/* The call is allowed if each listed argument, under its mask, has the value. */
static const struct {
    const char *name;
    struct {
        unsigned index;
        uint64_t mask;
        uint64_t value;
    } arguments[2];
} limited_calls[] = {
    {"socket", {{0, ANY_INT, AF_INET}}},
    {"socket", {{0, ANY_INT, AF_INET6}}},
    {"socket", {{0, ANY_INT, AF_NETLINK}, {2, ANY_INT, NETLINK_ROUTE}}}, /* our own addresses */
    /* libcurl's wake-ups. Unlike a datagram socket, one of these cannot be aimed elsewhere. */
    {"socketpair", {{0, ANY_INT, AF_UNIX}, {1, SOCKET_TYPE_BITS, SOCK_STREAM}}},
    {"openat", {{2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}},
    {"openat", {{2, O_TMPFILE | O_EXCL, O_TMPFILE | O_EXCL}}},
    {"clone", {{0, CLONE_THREAD, CLONE_THREAD}}},
    {"ioctl", {{1, ANY_INT, FIONREAD}}},
    {"ioctl", {{1, ANY_INT, FIONBIO}}},
    /* Not F_SETOWN, which would aim signals at other processes. */
    {"fcntl", {{1, ANY_INT, F_GETFD}}},
    {"fcntl", {{1, ANY_INT, F_SETFD}}},
    {"fcntl", {{1, ANY_INT, F_GETFL}}},
    {"fcntl", {{1, ANY_INT, F_SETFL}}},
    {"fcntl", {{1, ANY_INT, F_DUPFD_CLOEXEC}}},
    {"fcntl", {{1, ANY_INT, F_SETPIPE_SZ}}},
};

static int add_rules(scmp_filter_ctx filter)
{
    /* clone3 keeps its flags out of a filter's sight; ENOSYS makes the C library use clone. */
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

    for (const char *const *name = plain_calls; *name && result == 0; name++) {
        const int call = seccomp_syscall_resolve_name(*name);
        if (call >= 0)
            result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(limited_calls) && result == 0; i++) {
        struct scmp_arg_cmp tests[ARRAY_SIZE(limited_calls[0].arguments)];
        unsigned count = 0;

        for (; count < ARRAY_SIZE(tests) && limited_calls[i].arguments[count].mask; count++) {
            tests[count] = (struct scmp_arg_cmp){
                limited_calls[i].arguments[count].index, SCMP_CMP_MASKED_EQ,
                limited_calls[i].arguments[count].mask, limited_calls[i].arguments[count].value};
        }
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW,
                                        seccomp_syscall_resolve_name(limited_calls[i].name), count,
                                        tests);
    }
    return result;
}

static int limit_calls(struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? add_rules(filter) : -ENOMEM;

    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result ? error_errno(error, "cannot apply the gateway's seccomp filter") : 0;
}

/* Whole folders, since a network manager replaces resolv.conf when the laptop moves. */
static int limit_files(const char *spool_folder, struct error *error)
{
    AUTO_FREE char *resolv_conf = realpath("/etc/resolv.conf", NULL);
    AUTO_FREE char *resolver_folder = resolv_conf ? path_parent(resolv_conf) : NULL;
    const struct confine_paths paths = {
        .readable = WORDS("/etc", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/nix/store",
                          "/proc/self", resolver_folder),
        .writable = WORDS(spool_folder),
    };

    return confine_files(&paths, error);
}

int confinement_enter(const char *spool_folder, struct error *error)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_errno(error, "cannot keep the gateway's memory private");
    if (confine_drop_privileges(error) < 0 || limit_files(spool_folder, error) < 0)
        return -1;
    return limit_calls(error);
}
