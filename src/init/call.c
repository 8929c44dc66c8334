#include "init/call.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init/proc.h"

/* PIDFD_THREAD, from Linux 6.9. */
#define OPEN_THREAD O_EXCL

bool call_is_waiting(const struct observed_call *call)
{
    return ioctl(call->notify_fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id) == 0 ||
           errno != ENOENT;
}

void call_answer(const struct observed_call *call, int answer)
{
    struct seccomp_notif_resp reply = {.id = call->notice.id};

    if (answer == CALL_CONTINUE)
        reply.flags = (uint32_t)SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        reply.error = -answer;
    /* Any other failure means that the caller waits no more. */
    while (ioctl(call->notify_fd, SECCOMP_IOCTL_NOTIF_SEND, &reply) < 0 && errno == EINTR)
        continue;
}

int call_read_address(const struct observed_call *call, struct call_address *address)
{
    const socklen_t given = (socklen_t)call->notice.data.args[2];
    struct call_address copy = {.six = {0},
                                .length = given < sizeof copy.six ? given : sizeof copy.six};

    if (!proc_read_memory((pid_t)call->notice.pid, call->notice.data.args[1], &copy.six,
                          copy.length))
        return errno == EFAULT ? EFAULT : EPERM;
    *address = copy;
    return 0;
}

uint16_t call_address_port(const struct call_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohs(address->four.sin_port);
    return address->any.sa_family == AF_INET6 ? ntohs(address->six.sin6_port) : 0;
}

static int open_process(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static int copy_descriptor(int process, int fd)
{
    return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

int call_take_socket(const struct observed_call *call)
{
    const pid_t thread = (pid_t)call->notice.pid;
    AUTO_CLOSE int process = open_process(thread);

    if (process < 0)
        process = (int)syscall(SYS_pidfd_open, thread, OPEN_THREAD);
    /* Older kernels open only a process's first thread, which has no descriptors once it ends. */
    if (process < 0) {
        AUTO_BUF struct buf status = {0};

        proc_read_file(thread, "status", &status);
        process = open_process((pid_t)proc_status_field(&status, "Tgid"));
    }
    if (process < 0 || !call_is_waiting(call))
        return -1;
    return copy_descriptor(process, (int)call->notice.data.args[0]);
}

bool call_can_take_sockets(void)
{
    AUTO_CLOSE int self = open_process(getpid());
    AUTO_CLOSE int copy = copy_descriptor(self, self);

    return copy >= 0;
}
