/* Buffered reading and writing for a client, with TLS if that is what it starts with. */
#ifndef GATEWAY_STREAM_H
#define GATEWAY_STREAM_H

#include <openssl/ssl.h>

#include "gateway/client.h"

struct stream {
    struct client *client;
    SSL *tls;
    struct buf input; /* the owner drops what it has used */
    struct buf output;
    size_t flushed;
    bool started;
    bool ended;  /* no more input will come */
    bool failed; /* nothing more can be sent */
    struct event *readable;
    struct event *writable;
    /* Called from the loop when any of this changed, or after stream_wake(). May close. */
    void (*on_change)(void *context);
    void *context;
};

void stream_open(struct stream *stream, struct client *client, void (*on_change)(void *context),
                 void *context);
void stream_close(struct stream *stream);

/* Queues. What one turn of the loop writes leaves together. */
void stream_write(struct stream *stream, const void *bytes, size_t count);
/* Whether a writer should wait for on_change. */
bool stream_is_full(const struct stream *stream);
void stream_wake(const struct stream *stream);
/* Call after on_change: reads on if there is room, and with `idle` gives buffers back. */
void stream_settle(struct stream *stream, bool idle);
/* Marks the orderly end of what we send. */
void stream_finish(struct stream *stream);

#endif
