#include "gateway/http/connection.h"

#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/http/http1.h"
#include "gateway/http/http2.h"

struct http_connection {
    struct gateway_client *client;
    struct tls_stream stream;
    struct upstream_pool pool;
    struct http1_server *http1; /* one of these, once it is known which */
    struct http2_server *http2;
    bool closing;
    bool shut; /* the client has had all our bytes */
};

/* Closing on unread input would reset the connection, and the client could lose our reply. */
static bool linger(struct http_connection *connection)
{
    struct tls_stream *stream = &connection->stream;

    buf_clear(&stream->input);
    if (stream->output.length > 0)
        return true;
    if (!connection->shut) {
        connection->shut = true;
        shutdown(connection->client->fd, SHUT_WR);
        client_idle(connection->client, CLIENT_LINGER_MS);
    }
    return !stream->ended;
}

/* By the preface and not by ALPN, since gRPC speaks HTTP/2 without TLS too. */
static void choose_protocol(struct http_connection *connection)
{
    struct tls_stream *stream = &connection->stream;
    const size_t seen = stream->input.length;

    if (memcmp(buf_text(&stream->input), NGHTTP2_CLIENT_MAGIC,
               seen < NGHTTP2_CLIENT_MAGIC_LEN ? seen : NGHTTP2_CLIENT_MAGIC_LEN) != 0)
        connection->http1 = http1_server_new(stream, &connection->pool);
    else if (seen >= NGHTTP2_CLIENT_MAGIC_LEN)
        connection->http2 = http2_server_new(stream, &connection->pool);
}

static enum http_connection_state advance(struct http_connection *connection)
{
    if (!connection->http1 && !connection->http2)
        choose_protocol(connection);
    if (connection->http1)
        return http1_server_advance(connection->http1);
    if (connection->http2)
        return http2_server_advance(connection->http2);
    return connection->stream.ended ? CONNECTION_CUT : CONNECTION_IDLE;
}

static void on_change(void *context)
{
    struct http_connection *connection = context;
    struct tls_stream *stream = &connection->stream;
    const enum http_connection_state state =
        connection->closing || stream->failed ? CONNECTION_IDLE : advance(connection);

    if (state == CONNECTION_FINISHED)
        tls_stream_finish(stream);
    if (state == CONNECTION_FINISHED || state == CONNECTION_CUT) {
        connection->closing = true;
        client_idle(connection->client, CLIENT_IDLE_MS);
    }
    if (stream->failed || (connection->closing && !linger(connection)))
        client_close(connection->client);
    else
        tls_stream_settle(stream, state != CONNECTION_IN_USE);
}

static bool is_sending(const void *server)
{
    const struct http_connection *connection = server;

    return connection->http1 && http1_server_has_switched(connection->http1);
}

static void release(void *server)
{
    struct http_connection *connection = server;

    http1_server_free(connection->http1);
    http2_server_free(connection->http2);
    upstream_pool_close(&connection->pool);
    tls_stream_close(&connection->stream);
    free(connection);
}

void http_connection_serve(struct gateway_client *client)
{
    struct http_connection *connection = xcalloc(1, sizeof *connection);

    connection->client = client;
    tls_stream_open(&connection->stream, client, on_change, connection);
    client->server = connection;
    client->release = release;
    client->is_sending = is_sending;
    client_idle(client, CLIENT_OPENING_MS);
}
