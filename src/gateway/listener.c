#include "gateway/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/dns/server.h"
#include "gateway/http/connection.h"
#include "gateway/tunnel/tunnel.h"
#include "protocol/inside_socket.h"
#include "protocol/loopback_key.h"

enum {
    ACCEPTS_PER_TURN = 16,
    REST_MS = 100,      /* when descriptors run out */
    LISTENERS_MAX = 16, /* an init that is not subverted has four at a time */
};

struct listener {
    LIST_ENTRY(listener) siblings;
    struct gateway *gateway;
    enum listener_kind kind;
    char key[LOOPBACK_KEY_SIZE + 1];
    int fd;
    struct event *ready;
    struct event *rested;
};

/* Takes init's header off the connection. Without a whole one, the address is 0.0.0.0. */
static struct sockaddr_in redirected_address(int fd)
{
    uint8_t bytes[WIRE_REDIRECT_HEADER_SIZE];
    const ssize_t got = recv(fd, bytes, sizeof bytes, 0);
    struct reader header = reader_over(bytes, got == sizeof bytes ? sizeof bytes : 0);
    struct sockaddr_in address = {.sin_family = AF_INET};

    address.sin_addr.s_addr = htonl(reader_u32(&header));
    address.sin_port = htons(reader_u16(&header));
    return address;
}

/* The address that the client dialled says which name it looked up. */
static void find_destination(struct gateway_client *client, struct sockaddr_in dialled)
{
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
    else if (client->to.port == 0) /* libcurl may take it for a default that the rules deny */
        access_log_block(&client->log_entry, "port 0 is no port", NULL);
}

static void refuse_stranger(struct gateway_client *client, struct sockaddr_in dialled)
{
    client->unreported = true;
    client->to.port = ntohs(dialled.sin_port);
    client->log_entry.address = address_format((const struct sockaddr *)&dialled);
    access_log_block(&client->log_entry, "not a connection of the sandbox's own programs", NULL);
}

static void admit(const struct listener *listener, int fd, struct sockaddr_in dialled)
{
    struct gateway_client *client = client_new(listener->gateway, fd);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Loopback has no congestion, and where BBR is the default, its pacing only costs time. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    if (listener->kind != LISTENER_DNS_TCP && !loopback_key_take(fd, listener->key))
        refuse_stranger(client, dialled);
    else if (listener->kind == LISTENER_REDIRECTED)
        find_destination(client, redirected_address(fd));
    else if (listener->kind == LISTENER_TCP)
        find_destination(client, dialled);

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
    LIST_REMOVE(listener, siblings);
    listener->gateway->listener_count--;
    event_free(listener->ready);
    event_free(listener->rested);
    close(listener->fd);
    free(listener);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct listener *listener = context;

    (void)what;
    if (listener->kind == LISTENER_DNS_UDP) {
        if (!dns_server_answer_datagrams(listener->gateway, fd))
            close_listener(listener);
        return;
    }
    for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
        struct sockaddr_in dialled;
        const int accepted = inside_socket_accept(fd, &dialled);

        if (accepted >= 0) {
            admit(listener, accepted, dialled);
            continue;
        }
        if (errno == EINVAL) {
            /* Init has shut it down, and a server in the sandbox waits for the port. */
            close_listener(listener);
        } else if (errno != EAGAIN && errno != ECONNABORTED) {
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

void listener_add(struct gateway *gateway, struct reader *payload, int fd)
{
    if (gateway->listener_count == LISTENERS_MAX) {
        close(fd);
        return;
    }
    struct listener *listener = xcalloc(1, sizeof *listener);
    *listener = (struct listener){
        .gateway = gateway,
        .kind = (enum listener_kind)reader_u16(payload),
        .fd = fd,
        .ready = loop_event(gateway->loop, fd, EV_READ | EV_PERSIST, on_ready, listener),
        .rested = loop_timer(gateway->loop, on_rested, listener),
    };
    snprintf(listener->key, sizeof listener->key, "%s", reader_string(payload));
    fd_set_nonblocking(fd);
    event_add(listener->ready, NULL);
    LIST_INSERT_HEAD(&gateway->listeners, listener, siblings);
    gateway->listener_count++;
}

bool listener_has_backlog(const struct gateway *gateway)
{
    const struct listener *listener;

    LIST_FOREACH(listener, &gateway->listeners, siblings) {
        if (listener->kind != LISTENER_DNS_UDP && fd_is_ready(listener->fd))
            return true;
    }
    return false;
}
