/* A channel on the event loop: sending queues and never waits, so no peer can stall us. */
#ifndef BASE_LINK_H
#define BASE_LINK_H

#include <event2/event.h>

#include "base/channel.h"
#include "base/json.h"

/* A peer that lets this much pile up unread is treated as broken. */
#define LINK_BACKLOG_MAX ((size_t)16 << 20)

struct link;

/* Either handler may free the link. */
struct link_handlers {
    /* Return false for a message that breaks the protocol. Use fd_take() to keep its descriptor. */
    bool (*on_message)(void *context, struct message *message);
    /* Called once, and nothing after it. `orderly` is a plain end of file. */
    void (*on_close)(void *context, bool orderly);
    void *context;
};

/* Takes the socket. */
struct link *link_new(struct event_base *loop, int socket, const struct link_handlers *handlers);
void link_free(struct link *link);

/* Takes `fd`, which may be -1. A failure shows as on_close, later. */
void link_send(struct link *link, uint16_t type, const void *payload, size_t length, int fd);
void link_send_json(struct link *link, uint16_t type, const cJSON *payload, int fd);

/* Waits once, outside the loop, and handles what came. False if nothing did or the link is over. */
bool link_pump(struct link *link, int64_t timeout_ms);

#endif
