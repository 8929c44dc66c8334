#include "gateway/http/connection.h"

#include <stdlib.h>

#include "gateway/http/transaction.h"

enum {
    LINGER_MS = 10000
};

struct http_connection {
    struct gateway_client *client;
    struct tls_stream stream;
    CURLSH *pool;
    struct http_transaction *transaction;
    bool head_begun; /* the next request's time is running */
    bool closing;
    bool shut; /* the client has had all our bytes */
};

static void start_closing(struct http_connection *connection, bool orderly)
{
    connection->closing = true;
    if (orderly)
        tls_stream_finish(&connection->stream);
    client_idle(connection->client, CLIENT_IDLE_MS);
}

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
        client_idle(connection->client, LINGER_MS);
    }
    return !stream->ended;
}

static void refuse_malformed(struct http_connection *connection, const struct http_request *request)
{
    struct http_response response = {
        .stream = &connection->stream, .request = request, .closes = true};

    connection->client->unreported = true;
    access_log_block(&connection->client->log_entry, request->problem, NULL);
    http_response_write_notice(&response, 400, request->problem, NULL);
    http_response_free(&response);
    start_closing(connection, true);
}

/* These two return whether there may be more to do at once. */
static bool read_request(struct http_connection *connection)
{
    struct tls_stream *stream = &connection->stream;
    struct http_request request;

    if (tls_stream_is_full(stream))
        return false;
    const enum parse_result result =
        http_parse_request(buf_text(&stream->input), stream->input.length, &request);
    if (result == PARSE_COMPLETE) {
        buf_drop(&stream->input, request.size);
        connection->head_begun = false;
        connection->client->unreported = false;
        if (!connection->pool)
            connection->pool = upstream_request_pool_new();
        connection->transaction = http_transaction_new(stream, connection->pool, &request);
    } else if (result == PARSE_INVALID) {
        refuse_malformed(connection, &request);
    } else if (stream->ended) {
        start_closing(connection, false);
    } else if (stream->input.length > 0 && !connection->head_begun) {
        connection->head_begun = true;
        client_idle(connection->client, CLIENT_OPENING_MS);
    }
    http_request_free(&request);
    return result == PARSE_COMPLETE;
}

static bool advance_transaction(struct http_connection *connection)
{
    struct http_transaction *transaction = connection->transaction;
    struct tls_stream *stream = &connection->stream;

    if (transaction->stage == TRANSACTION_READING)
        http_transaction_read_body(transaction);
    /* In HTTP/1.0, a clean close could pass for the reply's end. */
    if (transaction->cut_short && transaction->request.legacy) {
        client_mark_broken(connection->client);
        stream->failed = true;
        return false;
    }
    if (transaction->stage == TRANSACTION_DONE) {
        if (transaction->response.closes || transaction->cut_short)
            start_closing(connection, !transaction->cut_short);
        else
            client_idle(connection->client, CLIENT_IDLE_MS);
        http_transaction_free(TAKE(connection->transaction));
        return true;
    }
    if (stream->ended && (stream->tls || transaction->stage == TRANSACTION_READING)) {
        stream->failed = true;
        return false;
    }
    /* Without TLS, a client may close its sending half and wait; or it may have left for good. */
    if (stream->ended)
        client_idle(connection->client, CLIENT_IDLE_MS);
    http_forward_resume(&transaction->forward);
    return false;
}

static void on_change(void *context)
{
    struct http_connection *connection = context;
    struct tls_stream *stream = &connection->stream;

    for (bool more = true; more && !connection->closing && !stream->failed;)
        more = connection->transaction ? advance_transaction(connection) : read_request(connection);
    if (stream->failed || (connection->closing && !linger(connection)))
        client_close(connection->client);
    else
        tls_stream_settle(stream, !connection->transaction);
}

static void release(void *server)
{
    struct http_connection *connection = server;

    http_transaction_free(connection->transaction);
    if (connection->pool)
        curl_share_cleanup(connection->pool);
    tls_stream_close(&connection->stream);
    free(connection);
}

void http_connection_serve(struct gateway_client *client)
{
    struct http_connection *connection = xcalloc(1, sizeof *connection);

    connection->client = client;
    connection->head_begun = true;
    tls_stream_open(&connection->stream, client, on_change, connection);
    client->server = connection;
    client->release = release;
    client_idle(client, CLIENT_OPENING_MS);
}
