#include "gateway/tunnel/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/socket.h"
#include "gateway/core/supervisor_channel.h"
#include "gateway/tunnel/host_filter.h"
#include "gateway/upstream/transfer.h"

enum {
    PIPE_SIZE = 256 << 10,
    READ_SIZE = 16 << 10,
    STEPS_PER_TURN = 32,
    UPLOAD_REPORT_SIZE = 128 << 20,
};

enum step {
    STEP_MOVED,
    STEP_AWAIT_INPUT,
    STEP_AWAIT_ROOM,
    STEP_ENDED,
    STEP_BROKEN,
};

/* One direction. It holds a pipe only while bytes wait in it. */
struct flow {
    struct tunnel *tunnel;
    int from;
    int to;
    int pipe[2];
    size_t piped;
    int64_t *moved;
    bool ended;
    struct event *readable;
    struct event *writable;
};

struct tunnel {
    struct gateway_client *client;
    struct upstream_transfer *dial;
    int host_fd;
    struct flow up;
    struct flow down;
    /* The client's bytes pass through here for as long as the filter has to see them. */
    struct host_filter filter;
    struct buf filtered;
    size_t cleared;
};

static void pump(struct flow *flow);

static void move_pipe(int to[2], int from[2])
{
    fd_close(&to[0]);
    fd_close(&to[1]);
    to[0] = fd_take(&from[0]);
    to[1] = fd_take(&from[1]);
}

static bool borrow_pipe(struct flow *flow)
{
    move_pipe(flow->pipe, flow->tunnel->client->gateway->spare_pipe);
    if (flow->pipe[0] >= 0)
        return true;
    if (pipe2(flow->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE_SIZE); /* a smaller one is only slower */
    return true;
}

static void blame_host(struct gateway_client *client)
{
    AUTO_FREE char *reason = xasprintf("%s failed: %s", client->host, strerror(errno));

    access_log_fail(&client->log_entry, reason);
}

static enum step after_reading(const struct flow *flow, ssize_t count)
{
    if (count >= 0)
        return count > 0 ? STEP_MOVED : STEP_ENDED;
    if (errno == EAGAIN)
        return STEP_AWAIT_INPUT;
    if (flow == &flow->tunnel->down)
        blame_host(flow->tunnel->client);
    return STEP_BROKEN;
}

static enum step after_writing(const struct flow *flow, ssize_t count)
{
    if (count >= 0) {
        *flow->moved += count;
        return STEP_MOVED;
    }
    if (errno == EAGAIN)
        return STEP_AWAIT_ROOM;
    if (flow == &flow->tunnel->down)
        return STEP_BROKEN;
    if (errno == ECONNRESET)
        blame_host(flow->tunnel->client);
    return STEP_ENDED; /* a host that has stopped reading may still have something to say */
}

static enum step splice_once(struct flow *flow)
{
    enum step step;

    if (flow->piped > 0) {
        const ssize_t count =
            splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped, SPLICE_F_NONBLOCK);
        flow->piped -= count > 0 ? (size_t)count : 0;
        step = after_writing(flow, count);
    } else if (borrow_pipe(flow)) {
        const ssize_t count =
            splice(flow->from, NULL, flow->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
        flow->piped = count > 0 ? (size_t)count : 0;
        step = after_reading(flow, count);
    } else {
        access_log_fail(&flow->tunnel->client->log_entry, "the gateway has no descriptor left");
        return STEP_BROKEN;
    }
    if (flow->piped == 0)
        move_pipe(flow->tunnel->client->gateway->spare_pipe, flow->pipe);
    return step;
}

static enum step send_cleared(struct tunnel *tunnel)
{
    const ssize_t count = send(tunnel->host_fd, tunnel->filtered.data, tunnel->cleared, 0);
    const enum step step = after_writing(&tunnel->up, count);

    if (count > 0) {
        buf_drop(&tunnel->filtered, (size_t)count);
        tunnel->cleared -= (size_t)count;
    }
    if (tunnel->filtered.length == 0)
        buf_free(&tunnel->filtered);
    return step;
}

static enum step read_filtered(struct tunnel *tunnel)
{
    char block[READ_SIZE];
    const ssize_t count = recv(tunnel->client->fd, block, sizeof block, 0);

    if (count <= 0)
        return after_reading(&tunnel->up, count);
    buf_add(&tunnel->filtered, block, (size_t)count);
    tunnel->cleared =
        host_filter_pass(&tunnel->filter, tunnel->filtered.data, tunnel->filtered.length);
    if (!tunnel->filter.refusal)
        return STEP_MOVED;
    access_log_block(&tunnel->client->log_entry, tunnel->filter.refusal,
                     tunnel->filter.mismatch ? FINDING_NAME_MISMATCH : NULL);
    return STEP_BROKEN;
}

static enum step step_once(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;

    if (flow == &tunnel->up && tunnel->cleared > 0)
        return send_cleared(tunnel);
    if (flow == &tunnel->up && tunnel->filter.state != FILTER_OPEN)
        return read_filtered(tunnel);
    return splice_once(flow);
}

/* A plain HTTP client can still be told why. Any other sees a reset, not a clean end. */
static void give_up(struct tunnel *tunnel, int status)
{
    struct gateway_client *client = tunnel->client;

    if (client->to.port == PORT_HTTP && client->log_entry.reason && tunnel->host_fd < 0) {
        AUTO_FREE char *reply =
            xasprintf("HTTP/1.1 %d Refused\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
                      "claude-sandbox: %s\n",
                      status, client->log_entry.reason);
        send(client->fd, reply, strlen(reply), 0);
    } else {
        client_mark_broken(client);
    }
    client_close(client);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    pump(context);
}

static void close_flow(struct flow *flow)
{
    if (flow->readable)
        event_free(TAKE(flow->readable));
    if (flow->writable)
        event_free(TAKE(flow->writable));
    fd_close(&flow->pipe[0]);
    fd_close(&flow->pipe[1]);
}

static void open_flow(struct flow *flow, int from, int to)
{
    const struct gateway *gateway = flow->tunnel->client->gateway;

    close_flow(flow);
    flow->from = from;
    flow->to = to;
    flow->readable = loop_event(gateway->loop, from, EV_READ | EV_PERSIST, on_ready, flow);
    flow->writable = loop_event(gateway->loop, to, EV_WRITE, on_ready, flow);
    event_add(flow->readable, NULL);
}

static void on_dialled(void *context, int failure)
{
    struct tunnel *tunnel = context;

    tunnel->host_fd = failure ? -1 : upstream_transfer_socket(tunnel->dial);
    upstream_transfer_free(TAKE(tunnel->dial));
    if (tunnel->host_fd < 0) {
        give_up(tunnel, failure ? failure : 502);
        return;
    }
    open_flow(&tunnel->down, tunnel->host_fd, tunnel->client->fd);
    open_flow(&tunnel->up, tunnel->client->fd, tunnel->host_fd);
    pump(&tunnel->up);
}

static void dial(struct tunnel *tunnel)
{
    const struct upstream_transfer_handlers handlers = {
        .on_done = on_dialled, .context = tunnel, .log_entry = &tunnel->client->log_entry};

    close_flow(&tunnel->up);
    client_busy(tunnel->client);
    tunnel->dial = upstream_transfer_dial(tunnel->client, UPSTREAM_OPAQUE, &handlers);
}

static void end_flow(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;

    flow->ended = true;
    close_flow(flow);
    if (tunnel->host_fd < 0 || (tunnel->up.ended && tunnel->down.ended))
        client_close(tunnel->client);
    else
        shutdown(flow->to, SHUT_WR);
}

/* The monitor must hear of a large upload while it can still be stopped. */
static void report_upload(struct gateway_client *client)
{
    if (client->log_entry.sent < UPLOAD_REPORT_SIZE)
        return;
    cJSON *event = access_log_event(&client->log_entry, "connection", &client->to);

    json_set_text(event, "reason", "still open");
    supervisor_channel_report(event);
    client->log_entry.sent = client->log_entry.received = 0;
}

static void pump(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;
    enum step step = STEP_MOVED;

    for (int turn = 0; turn < STEPS_PER_TURN && step == STEP_MOVED; turn++) {
        step = step_once(flow);
        if (tunnel->host_fd < 0 && tunnel->cleared > 0) {
            dial(tunnel);
            return;
        }
    }
    report_upload(tunnel->client);
    /* Once either side has finished, the other may not hold the place for ever. */
    if (step == STEP_ENDED || tunnel->up.ended || tunnel->down.ended)
        client_idle(tunnel->client, CLIENT_IDLE_MS);
    if (step == STEP_BROKEN) {
        give_up(tunnel, 403);
    } else if (step == STEP_ENDED) {
        end_flow(flow);
    } else if (flow->piped > 0 || (flow == &tunnel->up && tunnel->cleared > 0)) {
        event_del(flow->readable);
        event_add(flow->writable, NULL);
    } else {
        event_add(flow->readable, NULL);
    }
}

/* A dial is not worth the wait for a bare connect, or for a TLS hello whose sender has gone. */
static bool is_sending(const void *server)
{
    const struct tunnel *tunnel = server;

    if (!tunnel->dial)
        return !tunnel->up.ended;
    if (tunnel->client->to.port == PORT_HTTPS)
        return false;
    const ssize_t unread = recv(tunnel->client->fd, &(char){0}, 1, MSG_PEEK);

    /* From a remote sandbox, bytes may still be on their way. */
    return tunnel->cleared > 0 || unread > 0 || (unread < 0 && errno == EAGAIN);
}

static void release(void *server)
{
    struct tunnel *tunnel = server;

    /* Whoever has not been passed the other's end must not take our close for it. */
    if (tunnel->host_fd >= 0 && !tunnel->down.ended)
        client_mark_broken(tunnel->client);
    if (tunnel->host_fd >= 0 && !tunnel->up.ended)
        socket_reset_on_close(tunnel->host_fd);
    upstream_transfer_free(tunnel->dial);
    close_flow(&tunnel->up);
    close_flow(&tunnel->down);
    fd_close(&tunnel->host_fd);
    host_filter_free(&tunnel->filter);
    buf_free(&tunnel->filtered);
    free(tunnel);
}

void tunnel_serve(struct gateway_client *client)
{
    struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);

    *tunnel = (struct tunnel){
        .client = client,
        .host_fd = -1,
        .up = {.tunnel = tunnel, .pipe = {-1, -1}, .moved = &client->log_entry.sent},
        .down = {.tunnel = tunnel, .pipe = {-1, -1}, .moved = &client->log_entry.received},
        .filter = host_filter_start(client->host, client->to.port),
    };
    client->server = tunnel;
    client->release = release;
    client->is_sending = is_sending;
    if (tunnel->filter.state == FILTER_OPEN) {
        dial(tunnel);
        return;
    }
    open_flow(&tunnel->up, client->fd, -1);
    client_idle(client, CLIENT_OPENING_MS);
}
