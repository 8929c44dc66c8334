#include "gateway/http/http2.h"

#include <stdlib.h>

#include "gateway/http/http2_stream.h"

enum {
    /*
     * A stream that is reset costs its client two small frames, and us a lookup or a request. So a
     * connection ends once it has had this many more of them than of streams that were answered.
     */
    RESETS_MAX = 200,
};

struct http2_server {
    struct tls_stream *tls;
    struct gateway_client *client;
    struct upstream_pool *pool;
    nghttp2_session *session;
    LIST_HEAD(, http2_stream) streams;
    size_t stream_count;
    int resets;
    bool leaving;    /* it takes no new stream */
    bool progressed; /* a request, or more of one, has come since the deadline was set */
};

static struct http2_stream *stream_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static void log_block(const struct http2_server *server, const char *reason)
{
    server->client->unreported = true;
    access_log_block(&server->client->log_entry, reason, NULL);
}

/* The streams that are under way may finish, and an honest client just connects again. */
static void count_reset(struct http2_server *server)
{
    if (++server->resets < RESETS_MAX || server->leaving)
        return;
    server->leaving = true;
    log_block(server, "too many of its streams were reset");
    nghttp2_submit_goaway(server->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(server->session),
                          NGHTTP2_ENHANCE_YOUR_CALM, NULL, 0);
}

/*
 * A stream costs what an HTTP/1.1 connection does, and may leave a connection to the host behind.
 * So the client holds a place for each of the most streams that it has had at once.
 */
static bool find_place(const struct http2_server *server)
{
    if (server->stream_count < server->client->places || client_take_place(server->client))
        return true;
    log_block(server, CLIENT_NO_PLACE);
    return false;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_server *server = context;

    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (server->leaving || !find_place(server)) {
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_REFUSED_STREAM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    struct http2_stream *stream =
        http2_stream_new(server->tls, server->pool, session, frame->hd.stream_id);

    nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, stream);
    LIST_INSERT_HEAD(&server->streams, stream, siblings);
    server->stream_count++;
    return 0;
}

/* A request's trailers are dropped, as in HTTP/1.1; they only count towards its head's size. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);

    (void)flags;
    if (!stream)
        return 0;
    http2_head_add(&stream->head, reader_over(name, name_length), reader_over(value, value_length));
    /* HPACK makes kilobytes out of a byte, so a head that is far too large is not read on. */
    if (stream->head.size <= 2 * HTTP_HEAD_MAX)
        return 0;
    log_block(context, HTTP_HEAD_TOO_LARGE);
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t count, void *context)
{
    struct http2_server *server = context;
    struct http2_stream *stream = stream_of(session, id);

    (void)flags;
    nghttp2_session_consume_connection(session, count);
    if (stream)
        http2_stream_take_body(stream, reader_over(bytes, count));
    server->progressed = true;
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_server *server = context;
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    const bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        const char *problem = http2_stream_begin(stream, !ends);

        if (problem)
            log_block(server, problem);
        server->progressed = true;
    }
    if (ends)
        http2_stream_end_body(stream);
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *context)
{
    AUTO_FREE char *reason =
        xasprintf("the client broke the rules of HTTP/2: %s", nghttp2_strerror(error));

    (void)session, (void)frame;
    log_block(context, reason);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_server *server = context;
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);

    if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) {
        http2_stream_linger(stream);
        server->resets -= server->resets > 0;
    }
    return 0;
}

static void drop_stream(struct http2_server *server, struct http2_stream *stream)
{
    LIST_REMOVE(stream, siblings);
    server->stream_count--;
    http2_stream_free(stream);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *context)
{
    struct http2_stream *stream = stream_of(session, id);

    (void)error;
    if (!stream || !stream->answered)
        count_reset(context);
    if (stream && stream->transaction && stream->transaction->stage != TRANSACTION_DONE)
        access_log_fail(&stream->transaction->log_entry, "its stream was reset first");
    if (stream)
        drop_stream(context, stream);
    return 0;
}

/* Not while the client leaves our output unread, since any frame may call for an answer. */
static bool receive(const struct http2_server *server)
{
    struct buf *input = &server->tls->input;

    if (tls_stream_is_full(server->tls) || input->length == 0)
        return true;
    const ssize_t result =
        nghttp2_session_mem_recv(server->session, (const uint8_t *)input->data, input->length);

    buf_clear(input);
    if (result < 0)
        log_block(server, nghttp2_strerror((int)result));
    return result >= 0;
}

/* Small frames share a TLS record; a large one has its own, and is not copied for it. */
static bool send_frames(const struct http2_server *server)
{
    AUTO_BUF struct buf small = {0};
    const uint8_t *frame;
    ssize_t count = 0;

    while (!tls_stream_is_full(server->tls) &&
           (count = nghttp2_session_mem_send(server->session, &frame)) > 0) {
        if (small.length + (size_t)count < HTTP2_DATA_MAX) {
            buf_add(&small, frame, (size_t)count);
            continue;
        }
        tls_stream_write(server->tls, small.data, small.length);
        tls_stream_write(server->tls, frame, (size_t)count);
        buf_clear(&small);
    }
    tls_stream_write(server->tls, small.data, small.length);
    return count >= 0;
}

/* It is idle while we wait only for its client. Pings and empty frames do not put the end off. */
static void set_deadline(struct http2_server *server)
{
    const struct http2_stream *stream;

    LIST_FOREACH(stream, &server->streams, siblings) {
        if (stream->transaction && stream->transaction->stage != TRANSACTION_READING) {
            client_busy(server->client);
            return;
        }
    }
    if (server->progressed || server->client->idle_ms == 0)
        client_idle(server->client, CLIENT_IDLE_MS);
    server->progressed = false;
}

struct http2_server *http2_server_new(struct tls_stream *stream, struct upstream_pool *pool)
{
    static const struct http2_handlers handlers = {
        .on_begin_headers = on_begin_headers,
        .on_header = on_header,
        .on_invalid_header = on_header, /* some releases would pass over it in silence */
        .on_data = on_data,
        .on_frame = on_frame,
        .on_invalid_frame = on_invalid_frame,
        .on_frame_sent = on_frame_sent,
        .on_close = on_close,
    };
    struct http2_server *server = xcalloc(1, sizeof *server);

    server->tls = stream;
    server->client = stream->client;
    server->pool = pool;
    server->session = http2_session_new(true, &handlers, server);
    return server;
}

enum http_connection_state http2_server_advance(struct http2_server *server)
{
    struct http2_stream *stream;
    bool sound = receive(server);

    if (sound) {
        LIST_FOREACH(stream, &server->streams, siblings)
            http2_stream_advance(stream);
        sound = send_frames(server);
    }
    if (!sound || server->tls->ended) {
        server->tls->failed = true;
        return CONNECTION_IDLE;
    }
    set_deadline(server);
    if (nghttp2_session_want_read(server->session) || nghttp2_session_want_write(server->session))
        return server->stream_count > 0 ? CONNECTION_IN_USE : CONNECTION_IDLE;
    /* After a fatal error, nghttp2 has queued a GOAWAY and closes none of the streams. */
    while (!LIST_EMPTY(&server->streams))
        drop_stream(server, LIST_FIRST(&server->streams));
    return CONNECTION_FINISHED;
}

void http2_server_free(struct http2_server *server)
{
    if (!server)
        return;
    nghttp2_session_del(server->session);
    while (!LIST_EMPTY(&server->streams))
        drop_stream(server, LIST_FIRST(&server->streams));
    free(server);
}
