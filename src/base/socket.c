#include "base/socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/alloc.h"

int socket_listen_in(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_take(&fd);
}

int socket_connect_in(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    /* By way of its own descriptor: a link in its place then leads nowhere. */
    AUTO_CLOSE int place = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int fd =
        place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", place);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return fd_take(&fd);
}

int socket_accept(int listener)
{
    /* cppcheck-suppress nullPointer ; the peer's address is optional */
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

pid_t socket_peer(int fd)
{
    struct ucred peer = {0};

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

static int option_of(int fd, int name)
{
    int value = -1;
    socklen_t size = sizeof value;

    return getsockopt(fd, SOL_SOCKET, name, &value, &size) < 0 ? -1 : value;
}

bool socket_is_internet(int fd, int type, bool listening)
{
    const int family = option_of(fd, SO_DOMAIN);

    return (family == AF_INET || family == AF_INET6) && option_of(fd, SO_TYPE) == type &&
           option_of(fd, SO_ACCEPTCONN) == listening;
}

void socket_reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}
