#include "init/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

/* A call is observed if an argument has one of these bits set, or always if there are none. */
static const struct {
    int call;
    unsigned argument;
    unsigned bits;
} observed[] = {
    {SCMP_SYS(execve), 0, 0},
    {SCMP_SYS(execveat), 0, 0},
    {SCMP_SYS(connect), 0, 0},
    {SCMP_SYS(creat), 0, 0},
    /* Opens for reading are too many to stop at; the supervisor watches the files that matter. */
    {SCMP_SYS(open), 1, O_WRONLY},
    {SCMP_SYS(open), 1, O_RDWR},
    {SCMP_SYS(openat), 2, O_WRONLY},
    {SCMP_SYS(openat), 2, O_RDWR},
    {SCMP_SYS(chmod), 1, S_IXUSR},
    {SCMP_SYS(fchmod), 1, S_IXUSR},
    {SCMP_SYS(fchmodat), 2, S_IXUSR},
};

static int add_rules(scmp_filter_ctx filter)
{
    /* A call through another ABI would not be observed, so it fails. */
    int failure = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));

    for (size_t i = 0; !failure && i < ARRAY_SIZE(observed); i++) {
        const struct scmp_arg_cmp test = {observed[i].argument, SCMP_CMP_MASKED_EQ,
                                          observed[i].bits, observed[i].bits};
        failure = seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, observed[i].call,
                                         observed[i].bits != 0, &test);
    }
    const struct scmp_arg_cmp sets_sigchld[] = {{0, SCMP_CMP_EQ, SIGCHLD, 0},
                                                {1, SCMP_CMP_NE, 0, 0}};
    if (!failure)
        failure = seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, SCMP_SYS(rt_sigaction),
                                         ARRAY_SIZE(sets_sigchld), sets_sigchld);

    /* Even a non-dumpable process may have its limits lowered by its user, which would blind us. */
    const struct scmp_arg_cmp on_init[] = {{0, SCMP_CMP_MASKED_EQ, UINT32_MAX, 1},
                                           {2, SCMP_CMP_NE, 0, 0}};
    return failure ? failure
                   : seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64),
                                            ARRAY_SIZE(on_init), on_init);
}

/* Built once, and loaded by each child without libseccomp, which keeps one listener a process. */
int filter_compile(struct init *init, struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    AUTO_CLOSE int file = memfd_create("filter", MFD_CLOEXEC);
    int failure = filter && file >= 0 ? add_rules(filter) : -ENOMEM;

    if (!failure)
        failure = seccomp_export_bpf(filter, file);
    seccomp_release(filter);
    errno = -failure;
    if (failure || lseek(file, 0, SEEK_SET) < 0 || fd_read_all(file, &init->filter_program) < 0)
        return error_errno(error, "init cannot build its seccomp filter (it needs Linux 5.6)");
    return 0;
}

int filter_install(const struct init *init)
{
    const struct sock_fprog program = {
        .len = (unsigned short)(init->filter_program.length / sizeof(struct sock_filter)),
        .filter = (void *)init->filter_program.data,
    };

    /* Not WAIT_KILLABLE_RECV: a call that waits so cannot be frozen, and `pause` would fail. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &program);
}
