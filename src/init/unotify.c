#include "init/unotify.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "base/text.h"
#include "init/exec.h"
#include "init/proc.h"
#include "init/sa_restart.h"
#include "init/sockets.h"
#include "init/supervisor_link.h"

enum {
    NONE = -1
};

/* Which argument of a call is which. */
static const struct file_call {
    int number;
    int folder; /* with no path, the file itself */
    int path;
    int flags;
    int mode;
    bool opens;
} file_calls[] = {
    {SYS_openat, 0, 1, 2, 3, true},        {SYS_fchmodat, 0, 1, NONE, 2, false},
    {SYS_fchmod, 0, NONE, NONE, 1, false},
#ifdef SYS_open
    {SYS_open, NONE, 0, 1, 2, true},       {SYS_creat, NONE, 0, NONE, 1, true},
    {SYS_chmod, NONE, 0, NONE, 1, false},
#endif
};

static bool is_below_any(const char *path, const char *const *folders)
{
    for (; *folders; folders++) {
        if (path_below(path, *folders))
            return true;
    }
    return false;
}

static void report_path(const struct init *init, enum wire_type type, uint32_t pid,
                        const char *path)
{
    AUTO_BUF struct buf payload = {0};

    buf_add_u32(&payload, pid);
    buf_add_string(&payload, path);
    supervisor_link_send(init, type, &payload, -1);
}

static void observe_file(const struct init *init, const struct seccomp_notif *call,
                         const struct file_call *shape)
{
    const __u64 *arguments = call->data.args;
    const pid_t pid = (pid_t)call->pid;
    AUTO_BUF struct buf given = {.max = PATH_MAX};
    struct proc_page page = {.pid = pid};
    struct stat status;

    if (shape->path != NONE && proc_read_string(&page, arguments[shape->path], &given) != 0)
        return;
    AUTO_FREE char *joined = proc_path_at(
        pid, shape->folder == NONE ? AT_FDCWD : (int)arguments[shape->folder], buf_text(&given));
    if (*joined != '/')
        return;
    AUTO_FREE char *path = path_normalize("/", joined);
    if (shape->opens && (init->flags & SETUP_WATCH_WRITES) &&
        !is_below_any(path, strv_array(&init->writable)))
        report_path(init, WIRE_WRITE, call->pid, path);

    const bool sets_mode = shape->flags == NONE || (arguments[shape->flags] & O_CREAT);
    if (sets_mode && (arguments[shape->mode] & S_IXUSR) &&
        is_below_any(path, WORDS("/tmp", "/var/tmp", "/dev/shm", getenv("TMPDIR"))) &&
        (stat(path, &status) < 0 ? shape->opens : !shape->opens && S_ISREG(status.st_mode)))
        report_path(init, WIRE_EXECUTABLE, call->pid, path);
}

static void report_address(const struct init *init, uint32_t pid, uint16_t port,
                           const void *address, size_t length)
{
    AUTO_BUF struct buf payload = {0};

    buf_add_u32(&payload, pid);
    buf_add_u16(&payload, port);
    buf_add(&payload, address, length);
    supervisor_link_send(init, WIRE_CONNECT, &payload, -1);
}

static void observe_ipv4(struct init *init, uint32_t pid, uint16_t port, in_addr_t wire)
{
    const in_addr_t address = ntohl(wire);

    if ((address & WIRE_FAKE_IP_MASK) == WIRE_FAKE_IP_NETWORK && port != 0)
        sockets_listen_on_fake_ip(init, address, port);
    else if (address >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET && address != INADDR_ANY)
        report_address(init, pid, port, &wire, sizeof wire);
}

static void observe_connect(struct init *init, const struct seccomp_notif *call)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } peer = {0};
    const size_t length = (socklen_t)call->data.args[2];
    const struct in6_addr *six = &peer.six.sin6_addr;

    if (!proc_read_memory((pid_t)call->pid, call->data.args[1], &peer,
                          length < sizeof peer ? length : sizeof peer))
        return;
    if (peer.any.sa_family == AF_INET)
        observe_ipv4(init, call->pid, ntohs(peer.four.sin_port), peer.four.sin_addr.s_addr);
    else if (peer.any.sa_family != AF_INET6)
        return;
    else if (IN6_IS_ADDR_V4MAPPED(six))
        observe_ipv4(init, call->pid, ntohs(peer.six.sin6_port), six->s6_addr32[3]);
    else if (!IN6_IS_ADDR_LOOPBACK(six) && !IN6_IS_ADDR_UNSPECIFIED(six))
        report_address(init, call->pid, ntohs(peer.six.sin6_port), six, sizeof *six);
}

void unotify_handle(struct init *init, int notify_fd)
{
    struct seccomp_notif call = {0};
    int refusal = 0;

    /* This fails when a signal has called the caller away. */
    if (ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    if (call.data.nr == SYS_execve || call.data.nr == SYS_execveat)
        refusal = exec_report(init, notify_fd, &call);
    else if (call.data.nr == SYS_connect)
        observe_connect(init, &call);
    else if (call.data.nr == SYS_rt_sigaction)
        sa_restart_add(&call);
    for (size_t i = 0; i < ARRAY_SIZE(file_calls); i++) {
        if (call.data.nr == file_calls[i].number)
            observe_file(init, &call, &file_calls[i]);
    }

    struct seccomp_notif_resp reply = {
        .id = call.id,
        .error = -refusal,
        .flags = refusal ? 0 : (uint32_t)SECCOMP_USER_NOTIF_FLAG_CONTINUE,
    };
    ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}
