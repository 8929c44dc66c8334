/*
 * The client's side of one request: its turn on an HTTP/1.1 connection, or a stream of an HTTP/2
 * one. This is all that a transaction knows of the protocol, so every check serves both.
 */
#ifndef GATEWAY_HTTP_DOWNSTREAM_H
#define GATEWAY_HTTP_DOWNSTREAM_H

#include "gateway/tls/stream.h"
#include "gateway/upstream/request.h"

struct http_downstream;

/* These only queue, and so may be called from any callback. */
struct http_downstream_operations {
    void (*write_continue)(struct http_downstream *downstream);
    /* `head` is in HTTP/1.1, without its empty line. `unsized`: its content has no length. */
    void (*write_head)(struct http_downstream *downstream, int status, const char *head,
                       bool unsized);
    void (*write_body)(struct http_downstream *downstream, struct reader piece);
    /* Only for a reply that is whole. The trailers are lines like a head's. */
    void (*write_end)(struct http_downstream *downstream, const char *trailers);
    /* Whether more of the body should wait until the client has read some. */
    bool (*is_full)(const struct http_downstream *downstream);
};

struct http_downstream {
    const struct http_downstream_operations *operations;
    struct tls_stream *stream; /* wake it to have the transaction looked at */
    struct upstream_pool *pool;
};

/* What a protocol's server wants of its connection. */
enum http_connection_state {
    CONNECTION_IDLE,
    CONNECTION_IN_USE,
    CONNECTION_FINISHED,
    CONNECTION_CUT, /* to be closed without the mark of an orderly end */
};

#endif
