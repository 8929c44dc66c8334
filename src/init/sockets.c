#include "init/sockets.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/host_rule.h"
#include "base/socket.h"
#include "init/supervisor_link.h"

enum {
    DIAL_TIMEOUT_MS = 250 /* loopback answers at once, unless the server's backlog is full */
};

int sockets_open(enum listener_kind kind, in_addr_t address, uint16_t port)
{
    const struct sockaddr_in place = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(address)};
    const bool stream = kind != LISTENER_DNS_UDP;
    AUTO_CLOSE int fd =
        socket(AF_INET, (stream ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* On a datagram socket, SO_REUSEADDR would let another program share the port. */
    if (fd < 0 ||
        (stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, (const struct sockaddr *)&place, sizeof place) < 0 ||
        (stream && listen(fd, SOMAXCONN) < 0))
        return -1;
    return fd_take(&fd);
}

/* Returns our own copy of the listener that the supervisor was sent, or -1 with errno set. */
static int send_listener(const struct init *init, enum listener_kind kind, in_addr_t address,
                         uint16_t port)
{
    AUTO_CLOSE int fd = sockets_open(kind, address, port);
    AUTO_BUF struct buf payload = {0};

    if (fd < 0)
        return -1;
    if (kind != LISTENER_TCP)
        buf_add_u32(&payload, kind);
    supervisor_link_send(init, kind == LISTENER_TCP ? WIRE_LISTENER : WIRE_SETUP_SOCKET, &payload,
                         fd);
    return fd_take(&fd);
}

int sockets_listen(const struct init *init, enum listener_kind kind, in_addr_t address,
                   uint16_t port, struct error *error)
{
    AUTO_CLOSE int fd = send_listener(init, kind, address, port);

    return fd < 0 ? error_errno(error, "init cannot listen on port %u in the sandbox", port) : 0;
}

/*
 * A failing bind would also tell that the gateway listens, but the kernel walks every connection
 * of the last minute for it. The gateway shuts a listener down before it drops one.
 */
static bool is_listening(const struct init *init, in_addr_t address, uint16_t port)
{
    for (size_t i = 0; i < INIT_FAKE_IP_LISTENERS_MAX; i++) {
        const struct fake_ip_listener *listener = &init->fake_ip_listeners[i];
        if (listener->port == port && listener->address == address &&
            socket_is_internet(listener->fd, SOCK_STREAM, true))
            return true;
    }
    return port == PORT_HTTPS && !(init->flags & SETUP_LEAVE_443);
}

void sockets_listen_on_fake_ip(struct init *init, in_addr_t address, uint16_t port)
{
    const int fd =
        is_listening(init, address, port) ? -1 : send_listener(init, LISTENER_TCP, address, port);

    if (fd < 0)
        return;
    struct fake_ip_listener *oldest =
        &init->fake_ip_listeners[init->fake_ip_listeners_opened++ % INIT_FAKE_IP_LISTENERS_MAX];
    if (oldest->port)
        fd_close(&oldest->fd);
    *oldest = (struct fake_ip_listener){address, port, fd};
}

static int dial(const struct sockaddr *address, socklen_t length)
{
    const struct timeval timeout = clock_interval(DIAL_TIMEOUT_MS);
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        connect(fd, address, length) < 0)
        return -1;
    return fd_take(&fd);
}

/* A server that listens on "localhost" may have taken either address. */
int sockets_dial(uint16_t port)
{
    const struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    const int fd = dial((const struct sockaddr *)&four, sizeof four);

    return fd >= 0 ? fd : dial((const struct sockaddr *)&six, sizeof six);
}
