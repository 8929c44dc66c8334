#include "supervisor/port_forward.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/socket.h"
#include "config/clean.h"
#include "config/host_port.h"
#include "protocol/gateway.h"
#include "protocol/inside_socket.h"
#include "protocol/loopback_key.h"
#include "session/control_verb.h"
#include "supervisor/init_channel.h"

#define LOOPBACK "127.0.0.1"

enum {
    UNSENT_MAX = 64 << 10,    /* in each direction */
    USUAL_PORT_OFFSET = 8000, /* 8080 for 80, 8443 for 443 */
    NEARBY_PORTS = 10,
    HOST = 0,
    SANDBOX = 1,
};

struct forward {
    SLIST_ENTRY(forward) list;
    struct port_forward *ports;
    int listener;
    struct event *ready;
    uint16_t inside;
    bool outward; /* from the sandbox to the host's port of the same number */
    bool has_ended;
};

struct tunnel {
    LIST_ENTRY(tunnel) list;
    const struct forward *forward;
    uint32_t id;
    struct bufferevent *sides[2];
    int64_t bytes[2]; /* read from each side */
    bool ended[2];
    bool tried_ipv6;
    bool to_service; /* which may not stop until we have closed this */
};

struct port_forward {
    struct supervisor *supervisor;
    struct session *session;
    struct strv host_ports;
    struct strv awaited; /* host ports for which init has yet to send a listener */
    int listen_failure;  /* the errno value with which init last failed to open one */
    SLIST_HEAD(, forward) forwards;
    LIST_HEAD(, tunnel) tunnels;
    size_t count;
    uint32_t last_id;
};

/* At the cap, new connections wait in the kernel's backlog, as they would for a busy server. */
static void set_count(struct port_forward *ports, size_t count)
{
    ports->count = count;
    for (const struct forward *forward = SLIST_FIRST(&ports->forwards); forward;
         forward = SLIST_NEXT(forward, list)) {
        if (count < PORT_FORWARD_CONNECTIONS_MAX && !forward->has_ended)
            event_add(forward->ready, NULL);
        else
            event_del(forward->ready);
    }
}

static void record_connection(const struct tunnel *tunnel, const char *failure)
{
    const struct forward *forward = tunnel->forward;
    cJSON *event = record_new("net", "connection");

    json_set_text(event, "host", "localhost");
    json_set_text(event, "address", LOOPBACK);
    json_set_integer(event, "port", forward->inside);
    json_set_text(event, "access", forward->outward ? "host-port" : "published");
    json_set_text(event, "verdict", "allowed");
    json_set_text(event, "reason", failure);
    json_set_integer(event, "sent", tunnel->bytes[SANDBOX]);
    json_set_integer(event, "received", tunnel->bytes[HOST]);
    session_record(forward->ports->session, event);
}

static bool has_had_all(const struct tunnel *tunnel, int side)
{
    return tunnel->ended[!side] &&
           evbuffer_get_length(bufferevent_get_output(tunnel->sides[side])) == 0;
}

static bool is_sending(const struct tunnel *tunnel)
{
    return tunnel->sides[SANDBOX] && !tunnel->to_service && !has_had_all(tunnel, HOST);
}

static void tunnel_close(struct tunnel *tunnel, const char *failure)
{
    record_connection(tunnel, failure);
    for (int side = HOST; side <= SANDBOX; side++) {
        if (!tunnel->sides[side])
            continue;
        /* libevent would close it on the loop's next turn, after the services have been awaited. */
        AUTO_CLOSE int fd = bufferevent_getfd(tunnel->sides[side]);

        /* A side that has not been passed the other's end must not take our close for it. */
        if (!has_had_all(tunnel, side))
            socket_reset_on_close(fd);
        bufferevent_setfd(tunnel->sides[side], -1);
        bufferevent_free(tunnel->sides[side]);
    }
    set_count(tunnel->forward->ports, tunnel->forward->ports->count - 1);
    LIST_REMOVE(tunnel, list);
    free(tunnel);
}

static void tunnel_cut(struct tunnel *tunnel)
{
    const bool was_draining = tunnel->forward->ports->supervisor->end.in_order;

    tunnel_close(tunnel, was_draining && is_sending(tunnel) ? GATEWAY_CUT_SHORT : NULL);
}

/* Moves what has arrived, passes each end of file on, and reads no faster than we can write. */
static void on_traffic(struct bufferevent *which, void *context)
{
    struct tunnel *tunnel = context;
    int finished = 0;

    (void)which;
    if (tunnel->forward->ports->supervisor->end.cut_off) {
        tunnel_cut(tunnel);
        return;
    }
    if (!tunnel->forward->outward)
        tunnel->forward->ports->supervisor->published_bytes +=
            evbuffer_get_length(bufferevent_get_input(tunnel->sides[HOST]));
    for (int side = HOST; side <= SANDBOX; side++) {
        struct bufferevent *from = tunnel->sides[side];
        struct bufferevent *to = tunnel->sides[!side];
        struct evbuffer *unsent = bufferevent_get_output(to);

        tunnel->bytes[side] += (int64_t)evbuffer_get_length(bufferevent_get_input(from));
        bufferevent_read_buffer(from, unsent);
        if (tunnel->ended[side] || evbuffer_get_length(unsent) >= UNSENT_MAX)
            bufferevent_disable(from, EV_READ);
        else
            bufferevent_enable(from, EV_READ);
        if (has_had_all(tunnel, !side)) {
            shutdown(bufferevent_getfd(to), SHUT_WR);
            finished++;
        }
    }
    if (finished == 2)
        tunnel_close(tunnel, NULL);
}

static void dial_host(struct tunnel *tunnel, const char *address);

static void on_change(struct bufferevent *which, short what, void *context)
{
    struct tunnel *tunnel = context;
    const int side = which == tunnel->sides[SANDBOX];

    if (what & BEV_EVENT_CONNECTED)
        tunnel->tried_ipv6 = true;
    if (what & BEV_EVENT_EOF)
        tunnel->ended[side] = true;
    if (!(what & BEV_EVENT_ERROR)) {
        on_traffic(which, tunnel);
    } else if (tunnel->forward->outward && side == HOST && !tunnel->tried_ipv6) {
        /* A service that listens on "localhost" may have taken either address. */
        tunnel->tried_ipv6 = true;
        bufferevent_free(which);
        dial_host(tunnel, "[::1]");
    } else {
        tunnel_close(tunnel, NULL);
    }
}

static void set_side(struct tunnel *tunnel, int side, int fd)
{
    struct bufferevent *made = bufferevent_socket_new(
        tunnel->forward->ports->session->loop, fd, BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);

    if (!made)
        alloc_fail();
    fd_set_nonblocking(fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bufferevent_setcb(made, on_traffic, on_traffic, on_change, tunnel);
    tunnel->sides[side] = made;
}

static void dial_host(struct tunnel *tunnel, const char *address)
{
    AUTO_FREE char *text = xasprintf("%s:%u", address, tunnel->forward->inside);
    struct sockaddr_storage place;
    int length = sizeof place;

    evutil_parse_sockaddr_port(text, (struct sockaddr *)&place, &length);
    set_side(tunnel, HOST, socket(place.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bufferevent_getfd(tunnel->sides[HOST]) < 0 ||
        bufferevent_socket_connect(tunnel->sides[HOST], (struct sockaddr *)&place, length) < 0)
        tunnel_close(tunnel, NULL);
}

/*
 * Servers from images trust a local client, and a dev server may admit no other. A service's second
 * number is a relay, whose own client would be local, so that is passed by.
 */
static void dial_sandbox(struct tunnel *tunnel)
{
    const struct port_forward *ports = tunnel->forward->ports;
    const uint16_t inside = tunnel->forward->inside;
    struct service_port port;

    STRV_FOREACH(item, &ports->session->service_ports) {
        if (service_port_parse(item, &port) && (port.own == inside || port.other == inside)) {
            tunnel->to_service = true;
            init_channel_send_dial(ports->supervisor, tunnel->id, port.own, DIAL_AS_OTHER);
            return;
        }
    }
    init_channel_send_dial(ports->supervisor, tunnel->id, inside,
                           ports->session->project ? 0 : DIAL_AS_OTHER);
}

/* What the sandbox opened before it ended is still served. */
static bool is_open(const struct forward *forward)
{
    const struct supervisor *supervisor = forward->ports->supervisor;

    return supervisor->init || (forward->outward && !supervisor->end.cut_off);
}

static void on_ready(evutil_socket_t listener, short what, void *context)
{
    struct forward *forward = context;
    struct port_forward *ports = forward->ports;
    struct sockaddr_in dialled;
    int fd = inside_socket_accept(listener, &dialled);

    (void)what;
    if (fd < 0 && errno == EINVAL) {
        forward->has_ended = true;
        event_del(forward->ready);
    }
    if (fd < 0 || !is_open(forward) ||
        (forward->outward && !loopback_key_take(fd, ports->session->loopback_key.hex))) {
        fd_close(&fd);
        return;
    }
    struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);
    *tunnel = (struct tunnel){.forward = forward, .id = ++ports->last_id};
    LIST_INSERT_HEAD(&ports->tunnels, tunnel, list);
    set_count(ports, ports->count + 1);
    set_side(tunnel, forward->outward ? SANDBOX : HOST, fd);
    if (forward->outward)
        dial_host(tunnel, LOOPBACK);
    else
        dial_sandbox(tunnel);
}

bool port_forward_dialed(struct port_forward *ports, uint32_t id, int fd)
{
    AUTO_CLOSE int connection = fd;
    struct tunnel *tunnel = LIST_FIRST(&ports->tunnels);

    while (tunnel && (tunnel->id != id || tunnel->sides[SANDBOX]))
        tunnel = LIST_NEXT(tunnel, list);
    if (!tunnel || (fd >= 0 && !socket_is_internet(fd, SOCK_STREAM, false)))
        return false;
    if (fd < 0) {
        tunnel_close(tunnel, NULL);
    } else {
        set_side(tunnel, SANDBOX, fd_take(&connection));
        on_traffic(NULL, tunnel);
    }
    return true;
}

static uint16_t port_of(int fd)
{
    /* The port stands at the same place in both families. */
    struct sockaddr_in6 address = {0};

    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    return ntohs(address.sin6_port);
}

/* Takes the listening socket. */
static void add_forward(struct port_forward *ports, int fd, uint16_t inside, bool outward)
{
    struct forward *forward = xcalloc(1, sizeof *forward);

    fd_set_nonblocking(fd);
    *forward =
        (struct forward){.ports = ports, .listener = fd, .inside = inside, .outward = outward};
    forward->ready = loop_watch(ports->session->loop, fd, EV_READ | EV_PERSIST, on_ready, forward);
    SLIST_INSERT_HEAD(&ports->forwards, forward, list);
}

/* Init answers in the order in which it was asked. */
static uint16_t next_awaited(const struct port_forward *ports)
{
    return (uint16_t)strtoul(ports->awaited.items[0], NULL, 10);
}

bool port_forward_add_host_port(struct port_forward *ports, int fd)
{
    if (ports->awaited.count == 0) {
        fd_close(&fd);
        return false;
    }
    add_forward(ports, fd, next_awaited(ports), true);
    strv_remove_at(&ports->awaited, 0);
    return true;
}

static bool record_allow(struct session *session, const char *rule, const char *access)
{
    cJSON *event = record_new("session", "allow");

    json_set_text(event, "rule", rule);
    json_set_text(event, "access", access);
    return session_record(session, event);
}

bool port_forward_listening(struct port_forward *ports, int failure, int fd)
{
    AUTO_CLOSE int listener = fd;

    if (ports->awaited.count == 0)
        return false;
    if (failure) {
        ports->listen_failure = failure;
        strv_remove_at(&ports->awaited, 0);
        return true;
    }
    const uint16_t port = next_awaited(ports);

    if (!inside_socket_is(fd, SOCK_STREAM) ||
        !port_forward_add_host_port(ports, fd_take(&listener)))
        return false;
    AUTO_FREE char *rule = xasprintf("localhost:%u", port);
    /* If this fails the session is ending, and no connection is accepted any more. */
    if (record_allow(ports->session, rule, "host-port"))
        strv_printf(&ports->host_ports, "%u", port);
    return true;
}

static int check_host_port(const struct port_forward *ports, uint16_t port, struct error *error)
{
    const struct session *session = ports->session;

    if (port == session->model_port && session->config->limits.max_tokens)
        return error_set(error,
                         "port %u leads past the gateway to the model's base URL, so tokens could "
                         "not be counted for limits.max_tokens; the model is reached without it",
                         port);
    /* Its connections could go round in a circle. */
    for (const struct forward *forward = SLIST_FIRST(&ports->forwards); forward;
         forward = SLIST_NEXT(forward, list)) {
        if (!forward->outward && port_of(forward->listener) == port)
            return error_set(error, "this machine's port %u leads into the sandbox, to its %u",
                             port, forward->inside);
    }
    return host_port_check(session->config, port, error);
}

int port_forward_allow(struct port_forward *ports, uint16_t port, bool asked, struct error *error)
{
    AUTO_FREE char *text = xasprintf("%u", port);

    if (strv_contains(&ports->host_ports, text))
        return 0;
    if (!ports->supervisor->init)
        return error_set(error, "the session is ending");
    if (strv_contains(&ports->awaited, text))
        return CONTROL_PENDING;
    if (asked) {
        errno = ports->listen_failure;
        error_errno(error, "port %u inside the sandbox cannot stand for the host's", port);
        return error_advise(error, "end what listens there, or start with --host-port %u", port);
    }
    if (check_host_port(ports, port, error) < 0)
        return -1;
    if (session_is_paused(ports->session))
        return error_set(error, "the sandbox is paused; `claude-sandbox resume` thaws it");
    strv_add(&ports->awaited, text);
    init_channel_send(ports->supervisor, WIRE_LISTEN, port, -1);
    return CONTROL_PENDING;
}

/* Returns the socket, or -1 with errno set. */
static int listen_on_host(const char *address, uint16_t port)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    const struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = four.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    const bool is_four = inet_pton(AF_INET, address, &four.sin_addr) == 1;
    AUTO_CLOSE int fd = socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, is_four ? (const struct sockaddr *)&four : (const struct sockaddr *)&six,
             is_four ? sizeof four : sizeof six) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return fd_take(&fd);
}

/*
 * What a port of the host's is meant for, or NULL. Its server may be down for now, and the sandbox
 * must not take its place: the gateway would send it the model's key.
 */
static const char *purpose_of(const struct port_forward *ports, unsigned port)
{
    AUTO_FREE char *text = xasprintf("%u", port);

    if (port != 0 && port == ports->session->model_port)
        return "that of the model's base URL";
    return strv_contains(&ports->host_ports, text) ? "open to the sandbox" : NULL;
}

/* Then "localhost" would be that server to some clients, and the sandbox to others. */
static bool is_taken_for_ipv6(uint16_t port)
{
    AUTO_CLOSE int probe = listen_on_host("::1", port);

    return probe < 0 && errno == EADDRINUSE;
}

/* The same number if it is free, else one of the next few, else any. */
static int listen_near(const struct port_forward *ports, uint16_t inside)
{
    const unsigned first = inside < IPPORT_RESERVED ? inside + USUAL_PORT_OFFSET : inside;

    for (unsigned port = first; port < first + NEARBY_PORTS && port <= UINT16_MAX; port++) {
        if (purpose_of(ports, port) || is_taken_for_ipv6((uint16_t)port))
            continue;
        const int fd = listen_on_host(LOOPBACK, (uint16_t)port);
        if (fd >= 0)
            return fd;
    }
    return listen_on_host(LOOPBACK, 0);
}

int port_forward_publish(struct port_forward *ports, uint16_t inside, uint16_t outside,
                         struct error *error)
{
    AUTO_FREE char *text = xasprintf("%u", inside);

    /* Its connections would go round in a circle. */
    if (strv_contains(&ports->host_ports, text))
        return error_set(error, "port %u in the sandbox is this machine's own", inside);
    if (purpose_of(ports, outside))
        return error_set(error, "this machine's port %u is %s; name only %u, and get a free one",
                         outside, purpose_of(ports, outside), inside);
    AUTO_CLOSE int fd = outside ? listen_on_host(LOOPBACK, outside) : listen_near(ports, inside);
    if (fd < 0) {
        error_errno(error, "cannot publish on " LOOPBACK " port %u", outside);
        return outside ? error_advise(error, "name only %u, and get a free one", inside) : -1;
    }
    AUTO_FREE char *rule = xasprintf(LOOPBACK ":%u:%u", port_of(fd), inside);
    if (!record_allow(ports->session, rule, "published"))
        return error_set(error, "the session is ending");
    add_forward(ports, fd_take(&fd), inside, false);
    return 0;
}

static int publish(struct port_forward *ports, const char *text, struct error *error)
{
    struct published_port port;

    if (publish_parse(text, &port, error) < 0)
        return -1;
    AUTO_CLOSE int fd = listen_on_host(port.address, port.outside);
    if (fd < 0) {
        const bool reserved = errno == EACCES && port.outside < IPPORT_RESERVED;

        error_errno(error, "cannot publish on %s port %u", port.address, port.outside);
        if (reserved)
            return error_advise(error, "ports below %d are root's, so write -p %u:%u",
                                IPPORT_RESERVED, port.outside + USUAL_PORT_OFFSET, port.inside);
        return error_advise(error, "choose another with -p PORT:%u", port.inside);
    }
    session_note(ports->session, "ports", "%s:%u leads to %u inside",
                 strchr(port.address, ':') ? "[::1]" : port.address, port_of(fd), port.inside);
    add_forward(ports, fd_take(&fd), port.inside, false);
    return 0;
}

struct port_forward *port_forward_open(struct supervisor *supervisor, struct error *error)
{
    struct session *session = &supervisor->session;
    struct port_forward *ports = xcalloc(1, sizeof *ports);
    AUTO_STRV struct strv published = {0};

    ports->supervisor = supervisor;
    ports->session = session;
    STRV_FOREACH(port, &session->config->network.host_ports)
        strv_add_unique(&ports->host_ports, port);
    STRV_FOREACH(port, &ports->host_ports) {
        strv_add(&ports->awaited, port);
        session_note(session, "ports", "the host's %s is open to the sandbox", port);
    }
    strv_add_all(&published, strv_array(&session->config->network.publish));
    strv_add_all(&published, strv_array(&supervisor->launch->extras.published));
    STRV_FOREACH(text, &published) {
        if (publish(ports, text, error) < 0) {
            port_forward_free(ports);
            return NULL;
        }
    }
    return ports;
}

int port_forward_spare_model(const struct port_forward *ports, struct error *error)
{
    const unsigned port = ports->session->model_port;
    const struct forward *forward;

    SLIST_FOREACH(forward, &ports->forwards, list) {
        if (port != 0 && port_of(forward->listener) == port)
            return error_set(error, "this machine's port %u is %s; choose another with -p PORT:%u",
                             port, purpose_of(ports, port), forward->inside);
    }
    return 0;
}

bool port_forward_is_drained(const struct port_forward *ports)
{
    const struct tunnel *tunnel;
    const struct forward *forward;

    LIST_FOREACH(tunnel, &ports->tunnels, list) {
        if (is_sending(tunnel))
            return false;
    }
    SLIST_FOREACH(forward, &ports->forwards, list) {
        if (forward->outward && !forward->has_ended && fd_is_ready(forward->listener))
            return false;
    }
    return true;
}

void port_forward_free(struct port_forward *ports)
{
    if (!ports)
        return;
    for (struct tunnel *next, *tunnel = LIST_FIRST(&ports->tunnels); tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, list);
        tunnel_cut(tunnel);
    }
    for (struct forward *forward; (forward = SLIST_FIRST(&ports->forwards));) {
        SLIST_REMOVE_HEAD(&ports->forwards, list);
        event_free(forward->ready);
        fd_close(&forward->listener);
        free(forward);
    }
    strv_free(&ports->host_ports);
    strv_free(&ports->awaited);
    free(ports);
}

const struct strv *port_forward_host_ports(const struct port_forward *ports)
{
    return &ports->host_ports;
}

cJSON *port_forward_published(const struct port_forward *ports)
{
    cJSON *published = cJSON_CreateArray();

    for (const struct forward *forward = SLIST_FIRST(&ports->forwards); forward;
         forward = SLIST_NEXT(forward, list)) {
        struct sockaddr_storage bound;
        socklen_t length = sizeof bound;
        char address[NI_MAXHOST], port[NI_MAXSERV];

        if (forward->outward || getsockname(forward->listener, (void *)&bound, &length) < 0 ||
            getnameinfo((void *)&bound, length, address, sizeof address, port, sizeof port,
                        NI_NUMERICHOST | NI_NUMERICSERV) != 0)
            continue;
        cJSON *entry = cJSON_CreateObject();
        json_set_integer(entry, "inside", forward->inside);
        json_set_text(entry, "address", address);
        json_set_text(entry, "port", port);
        cJSON_InsertItemInArray(published, 0, entry);
    }
    return published;
}

bool port_forward_takes_inside(const struct port_forward *ports, uint16_t port)
{
    AUTO_FREE char *text = xasprintf("%u", port);

    for (const struct forward *forward = SLIST_FIRST(&ports->forwards); forward;
         forward = SLIST_NEXT(forward, list)) {
        if (forward->inside == port)
            return true;
    }
    return strv_contains(&ports->host_ports, text);
}
