#include "gateway/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/dns/server.h"
#include "gateway/http/connection.h"
#include "gateway/tunnel/tunnel.h"

enum {
    ACCEPTS_PER_TURN = 16,
    REST_MS = 100, /* when descriptors run out */
};

struct listener {
    TAILQ_ENTRY(listener) queue;
    struct gateway *gateway;
    enum listener_kind kind;
    int fd;
    bool lasting; /* init would not open it again */
    struct event *ready;
    struct event *rested;
};

static struct sockaddr_in local_address(int fd)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;

    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 || address.sin_family != AF_INET)
        return (struct sockaddr_in){0};
    return address;
}

/* The address that the client dialled says which name it looked up. */
static void find_destination(struct gateway_client *client)
{
    const struct sockaddr_in dialled = local_address(client->fd);
    const struct gateway *gateway = client->gateway;
    const char *name = dns_server_name_at(gateway->dns, ntohl(dialled.sin_addr.s_addr));

    client->unreported = true;
    client->to.port = ntohs(dialled.sin_port);
    if (!name) {
        client->log_entry.address = address_format((const struct sockaddr *)&dialled);
        access_log_block(&client->log_entry, "this address stands for no allowed name", NULL);
        return;
    }
    snprintf(client->host, sizeof client->host, "%s", name);
    client->to.decision = host_policy_decide(&gateway->policy, name, client->to.port);
    if (client->to.decision.access == ACCESS_NONE)
        access_log_block(&client->log_entry, client->to.decision.reason, NULL);
}

static void admit(const struct listener *listener, int fd)
{
    struct gateway_client *client = client_new(listener->gateway, fd);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (listener->kind == LISTENER_TCP)
        find_destination(client);

    if (client->log_entry.blocked || !client_admit(client))
        client_close(client);
    else if (listener->kind == LISTENER_DNS_TCP)
        dns_server_serve(client);
    else if (client->to.decision.access == ACCESS_ALLOW)
        tunnel_serve(client);
    else
        http_connection_serve(client);
}

static void close_listener(struct listener *listener)
{
    TAILQ_REMOVE(&listener->gateway->listeners, listener, queue);
    listener->gateway->listener_count--;
    event_free(listener->ready);
    event_free(listener->rested);
    /* Init may hold a copy, by which it learns that the port must be opened again. */
    shutdown(listener->fd, SHUT_RDWR);
    close(listener->fd);
    free(listener);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct listener *listener = context;

    (void)what;
    if (listener->kind == LISTENER_DNS_UDP) {
        dns_server_answer_datagrams(listener->gateway, fd);
        return;
    }
    TAILQ_REMOVE(&listener->gateway->listeners, listener, queue);
    TAILQ_INSERT_TAIL(&listener->gateway->listeners, listener, queue);
    for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
        const int accepted = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (accepted >= 0) {
            admit(listener, accepted);
            continue;
        }
        if (errno != EAGAIN && errno != ECONNABORTED) {
            event_del(listener->ready);
            loop_arm(listener->rested, REST_MS);
        }
        return;
    }
}

static void on_rested(evutil_socket_t fd, short what, void *context)
{
    const struct listener *listener = context;

    (void)fd;
    (void)what;
    event_add(listener->ready, NULL);
}

void listener_add(struct gateway *gateway, enum listener_kind kind, int fd)
{
    struct listener *listener = xcalloc(1, sizeof *listener);

    *listener = (struct listener){
        .gateway = gateway,
        .kind = kind,
        .fd = fd,
        .lasting = kind != LISTENER_TCP || local_address(fd).sin_addr.s_addr == INADDR_ANY,
        .ready = loop_event(gateway->loop, fd, EV_READ | EV_PERSIST, on_ready, listener),
        .rested = loop_timer(gateway->loop, on_rested, listener),
    };
    fd_set_nonblocking(fd);
    event_add(listener->ready, NULL);
    TAILQ_INSERT_TAIL(&gateway->listeners, listener, queue);
    if (++gateway->listener_count <= LISTENERS_MAX)
        return;

    struct listener *oldest = TAILQ_FIRST(&gateway->listeners);
    while (oldest->lasting && oldest != listener)
        oldest = TAILQ_NEXT(oldest, queue);
    close_listener(oldest);
}
