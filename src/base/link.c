#include "base/link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/file.h"

struct frame {
    STAILQ_ENTRY(frame) queue;
    struct buf bytes;
    size_t sent;
    int fd;
};

struct link {
    struct channel channel;
    struct link_handlers handlers;
    struct event *readable;
    struct event *writable;
    STAILQ_HEAD(, frame) outgoing;
    size_t backlog;
    bool closed;
    bool dispatching; /* a handler is running, so link_free() only sets `freed` */
    bool freed;
};

static void drop_first_frame(struct link *link)
{
    struct frame *frame = STAILQ_FIRST(&link->outgoing);

    STAILQ_REMOVE_HEAD(&link->outgoing, queue);
    link->backlog -= frame->bytes.length;
    fd_close(&frame->fd);
    buf_free(&frame->bytes);
    free(frame);
}

/* The reading side then meets the end, after whatever the peer had already sent. */
static void give_up_sending(struct link *link)
{
    while (!STAILQ_EMPTY(&link->outgoing))
        drop_first_frame(link);
    shutdown(link->channel.fd, SHUT_RDWR);
}

static void flush(struct link *link)
{
    for (struct frame *frame; (frame = STAILQ_FIRST(&link->outgoing));) {
        const long sent = channel_write(link->channel.fd, frame->bytes.data + frame->sent,
                                        frame->bytes.length - frame->sent, frame->fd);
        if (sent < 0) {
            if (errno == EAGAIN || errno == EINTR)
                event_add(link->writable, NULL);
            else
                give_up_sending(link);
            return;
        }
        fd_close(&frame->fd);
        frame->sent += (size_t)sent;
        if (frame->sent == frame->bytes.length)
            drop_first_frame(link);
    }
}

static enum parse_result deliver(struct link *link)
{
    enum parse_result result = PARSE_INCOMPLETE;
    struct message message;

    while (!link->freed && (result = channel_next(&link->channel, &message)) == PARSE_COMPLETE) {
        const bool accepted = link->handlers.on_message(link->handlers.context, &message);
        fd_close(&message.fd);
        if (!accepted)
            return PARSE_INVALID;
    }
    return result;
}

/* Returns whether the link is still in use. */
static bool receive(struct link *link)
{
    const int more = channel_fill(&link->channel);
    const bool ended = more == 0 || (more < 0 && errno == ECONNRESET);

    link->dispatching = true;
    if ((more <= 0 || deliver(link) == PARSE_INVALID) && !link->freed) {
        link->closed = true;
        event_del(link->readable);
        give_up_sending(link);
        link->handlers.on_close(link->handlers.context, ended);
    }
    link->dispatching = false;
    if (!link->freed)
        return !link->closed;
    link_free(link);
    return false;
}

static void on_ready(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    if (what & EV_WRITE)
        flush(context);
    else
        receive(context);
}

struct link *link_new(struct event_base *loop, int socket, const struct link_handlers *handlers)
{
    struct link *link = xcalloc(1, sizeof *link);

    link->channel.fd = socket;
    link->handlers = *handlers;
    STAILQ_INIT(&link->outgoing);
    link->readable = event_new(loop, socket, EV_READ | EV_PERSIST, on_ready, link);
    link->writable = event_new(loop, socket, EV_WRITE, on_ready, link);
    if (!link->readable || !link->writable)
        alloc_fail();
    fd_set_nonblocking(socket);
    event_add(link->readable, NULL);
    return link;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    link->freed = true;
    if (link->dispatching)
        return;
    while (!STAILQ_EMPTY(&link->outgoing))
        drop_first_frame(link);
    event_free(link->readable);
    event_free(link->writable);
    channel_close(&link->channel);
    free(link);
}

void link_send(struct link *link, uint16_t type, const void *payload, size_t length, int fd)
{
    if (length > CHANNEL_PAYLOAD_MAX || link->backlog > LINK_BACKLOG_MAX) {
        fd_close(&fd);
        give_up_sending(link);
        return;
    }
    struct frame *frame = xcalloc(1, sizeof *frame);
    frame->fd = fd;
    channel_encode(&frame->bytes, type, payload, length, fd >= 0);
    link->backlog += frame->bytes.length;
    STAILQ_INSERT_TAIL(&link->outgoing, frame, queue);
    flush(link);
}

void link_send_json(struct link *link, uint16_t type, const cJSON *payload, int fd)
{
    AUTO_SECRET char *text = json_print(payload);

    link_send(link, type, text, strlen(text), fd);
}

bool link_pump(struct link *link, int64_t timeout_ms)
{
    struct pollfd peer = {.fd = link->channel.fd, .events = POLLIN | (link->backlog ? POLLOUT : 0)};
    int ready;

    if (link->closed || link->dispatching)
        return false;
    do {
        ready = poll(&peer, 1, (int)timeout_ms);
    } while (ready < 0 && errno == EINTR);
    if (ready <= 0)
        return false;
    flush(link);
    return receive(link);
}
