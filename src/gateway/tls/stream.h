/* Buffered reading and writing for a client, with TLS if that is what it starts with. */
#ifndef GATEWAY_TLS_STREAM_H
#define GATEWAY_TLS_STREAM_H

#include <openssl/ssl.h>

#include "gateway/core/client.h"

struct tls_stream {
    struct gateway_client *client;
    SSL *tls;
    struct buf input; /* the owner drops what it has used */
    struct buf output;
    size_t flushed;
    bool started;
    bool ended;  /* no more input will come */
    bool failed; /* nothing more can be sent */
    struct event *readable;
    struct event *writable;
    /* Called from the loop when any of this changed, or after tls_stream_wake(). May close. */
    void (*on_change)(void *context);
    void *context;
};

void tls_stream_open(struct tls_stream *stream, struct gateway_client *client,
                     void (*on_change)(void *context), void *context);
void tls_stream_close(struct tls_stream *stream);

/* Queues. What one turn of the loop writes leaves together. */
void tls_stream_write(struct tls_stream *stream, const void *bytes, size_t count);
/* Whether a writer should wait for on_change. */
bool tls_stream_is_full(const struct tls_stream *stream);
void tls_stream_wake(const struct tls_stream *stream);
/* Call after on_change: reads on if there is room, and with `idle` gives buffers back. */
void tls_stream_settle(struct tls_stream *stream, bool idle);
/* Marks the orderly end of what we send. */
void tls_stream_finish(struct tls_stream *stream);

#endif
