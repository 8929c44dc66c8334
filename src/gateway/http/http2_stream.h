/* One stream of a client's HTTP/2 connection: it feeds a transaction, and carries the reply. */
#ifndef GATEWAY_HTTP_HTTP2_STREAM_H
#define GATEWAY_HTTP_HTTP2_STREAM_H

#include "gateway/core/http2_session.h"
#include "gateway/http/transaction.h"

struct http2_stream {
    struct http_downstream downstream; /* first, so that the one converts to the other */
    LIST_ENTRY(http2_stream) siblings;
    nghttp2_session *session;
    int32_t id;
    struct event *deadline; /* runs while we wait for the client */

    struct http2_head head;
    bool begun;                           /* its head has been read */
    struct http_transaction *transaction; /* from then until it is done */
    size_t unacknowledged;                /* bytes of the body that the window still lacks */

    struct http2_fields reply_head; /* until it is submitted */
    struct byte_queue reply;
    struct http2_fields trailers;
    bool whole;    /* all of the reply has been queued */
    bool broken;   /* the rest of it will never be */
    bool answered; /* all of it has been sent */
};

/* The caller frees the result, which reports its transaction. */
struct http2_stream *http2_stream_new(struct tls_stream *tls, struct upstream_pool *pool,
                                      nghttp2_session *session, int32_t id);
void http2_stream_free(struct http2_stream *stream);

/* With its head complete; `open` if more may follow. Returns NULL, or why the head was refused. */
const char *http2_stream_begin(struct http2_stream *stream, bool open);
void http2_stream_take_body(struct http2_stream *stream, struct reader piece);
void http2_stream_end_body(const struct http2_stream *stream);
/* Hands nghttp2 what is new of the reply, and lets more come from both sides if there is room. */
void http2_stream_advance(struct http2_stream *stream);
/* Once the reply's end has been sent. */
void http2_stream_linger(struct http2_stream *stream);

#endif
