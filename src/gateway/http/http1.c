#include "gateway/http/http1.h"

#include <stdlib.h>
#include <string.h>

#include "gateway/http/transaction.h"

struct http1_server {
    struct http_downstream downstream; /* first, so that the one converts to the other */
    struct gateway_client *client;
    enum http_connection_state state;
    bool head_begun; /* the next request's time is running */

    /* Of the current request. */
    struct http_transaction *transaction;
    struct http_body framing;
    bool legacy;
    bool closes; /* the connection ends after its reply */
    bool chunks; /* of the reply */
    bool switched;
};

static void write_text(const struct http_downstream *downstream, const char *text)
{
    tls_stream_write(downstream->stream, text, strlen(text));
}

static void write_continue(struct http_downstream *downstream)
{
    write_text(downstream, "HTTP/1.1 100 Continue\r\n\r\n");
}

static void write_head(struct http_downstream *downstream, int status, const char *head,
                       bool unsized)
{
    struct http1_server *server = (struct http1_server *)downstream;
    AUTO_BUF struct buf whole = {0};

    server->switched = status == HTTP_SWITCHING;
    server->chunks = unsized && !server->legacy;
    server->closes |= server->switched || server->framing.state != FRAMING_DONE;
    buf_add_text(&whole, head);
    if (server->chunks)
        buf_add_text(&whole, "Transfer-Encoding: chunked\r\n");
    if (server->switched)
        buf_add_text(&whole, "Upgrade: websocket\r\nConnection: Upgrade\r\n");
    else if (server->closes)
        buf_add_text(&whole, "Connection: close\r\n");
    buf_add_text(&whole, "\r\n");
    tls_stream_write(downstream->stream, whole.data, whole.length);
}

static void write_body(struct http_downstream *downstream, struct reader piece)
{
    const struct http1_server *server = (const struct http1_server *)downstream;
    AUTO_BUF struct buf chunk = {0};

    if (!server->chunks) {
        tls_stream_write(downstream->stream, piece.next, piece.left);
        return;
    }
    buf_printf(&chunk, "%zx\r\n", piece.left);
    buf_add(&chunk, piece.next, piece.left);
    buf_add_text(&chunk, "\r\n");
    tls_stream_write(downstream->stream, chunk.data, chunk.length);
}

static void write_end(struct http_downstream *downstream, const char *trailers)
{
    (void)trailers;
    if (((const struct http1_server *)downstream)->chunks)
        write_text(downstream, "0\r\n\r\n");
}

static bool is_full(const struct http_downstream *downstream)
{
    return tls_stream_is_full(downstream->stream);
}

static void refuse_malformed(struct http1_server *server, const struct http_request *request)
{
    struct http_response response = {.downstream = &server->downstream, .request = request};

    server->client->unreported = true;
    access_log_block(&server->client->log_entry, request->problem, NULL);
    server->closes = true;
    http_response_write_notice(&response, 400, request->problem, NULL);
    http_response_free(&response);
    server->state = CONNECTION_FINISHED;
}

static void begin_transaction(struct http1_server *server, struct http_request *request)
{
    buf_drop(&server->downstream.stream->input, request->size);
    server->head_begun = false;
    server->framing = http_body_start(request);
    server->legacy = request->legacy;
    server->closes = !request->keep_alive;
    server->state = CONNECTION_IN_USE;
    server->transaction = http_transaction_new(&server->downstream, request);
    if (server->transaction->stage != TRANSACTION_READING)
        client_busy(server->client);
}

/* These two return whether there may be more to do at once. */
static bool read_request(struct http1_server *server)
{
    const struct tls_stream *stream = server->downstream.stream;
    struct http_request request;

    if (tls_stream_is_full(stream))
        return false;
    const enum parse_result result =
        http_parse_request(buf_text(&stream->input), stream->input.length, &request);
    if (result == PARSE_COMPLETE) {
        begin_transaction(server, &request);
    } else if (result == PARSE_INVALID) {
        refuse_malformed(server, &request);
    } else if (stream->ended) {
        server->state = CONNECTION_CUT;
    } else if (stream->input.length > 0 && !server->head_begun) {
        server->head_begun = true;
        client_idle(server->client, CLIENT_OPENING_MS);
    }
    http_request_free(&request);
    return result == PARSE_COMPLETE;
}

static void read_body(struct http1_server *server)
{
    struct http_transaction *transaction = server->transaction;
    struct buf *waiting = &server->downstream.stream->input;
    struct reader input = reader_over(waiting->data, waiting->length);
    struct reader piece;
    enum parse_result result;

    do {
        result = http_body_next(&server->framing, &input, &piece);
        http_transaction_take_body(transaction, piece);
    } while (piece.left > 0 && result == PARSE_INCOMPLETE &&
             transaction->stage == TRANSACTION_READING);
    if (input.left < waiting->length)
        client_idle(server->client, CLIENT_IDLE_MS);
    buf_drop(waiting, waiting->length - input.left);

    if (transaction->stage != TRANSACTION_READING || result == PARSE_INCOMPLETE)
        return;
    client_busy(server->client);
    if (result == PARSE_INVALID)
        http_transaction_refuse(transaction, 400, "the chunked body is malformed");
    else
        http_transaction_end_body(transaction);
}

/* Until the host has switched, what follows a handshake is checked as one more request. */
static void read_frames(const struct http1_server *server)
{
    struct tls_stream *stream = server->downstream.stream;

    if (!http_transaction_has_room(server->transaction))
        return;
    http_transaction_take_body(server->transaction,
                               reader_over(stream->input.data, stream->input.length));
    buf_clear(&stream->input);
    if (stream->ended)
        http_transaction_end_body(server->transaction);
}

static bool advance_transaction(struct http1_server *server)
{
    struct http_transaction *transaction = server->transaction;
    struct tls_stream *stream = server->downstream.stream;

    if (transaction->stage == TRANSACTION_READING)
        read_body(server);
    else if (server->switched)
        read_frames(server);
    /* In HTTP/1.0, a clean close could pass for the reply's end. */
    if (transaction->cut_short && server->legacy) {
        client_mark_broken(server->client);
        stream->failed = true;
        return false;
    }
    if (transaction->stage == TRANSACTION_DONE) {
        server->state = server->closes ? CONNECTION_FINISHED : CONNECTION_IDLE;
        if (transaction->cut_short)
            server->state = CONNECTION_CUT;
        client_idle(server->client, CLIENT_IDLE_MS);
        http_transaction_free(TAKE(server->transaction));
        return server->state == CONNECTION_IDLE;
    }
    if (stream->ended && !server->switched &&
        (stream->tls || transaction->stage == TRANSACTION_READING)) {
        stream->failed = true;
        return false;
    }
    /* Without TLS, a client may close its sending half and wait; or it may have left for good. */
    if (stream->ended)
        client_idle(server->client, CLIENT_IDLE_MS);
    http_forward_resume(&transaction->forward);
    return false;
}

struct http1_server *http1_server_new(struct tls_stream *stream, struct upstream_pool *pool)
{
    static const struct http_downstream_operations operations = {write_continue, write_head,
                                                                 write_body, write_end, is_full};
    struct http1_server *server = xcalloc(1, sizeof *server);

    server->downstream = (struct http_downstream){&operations, stream, pool};
    server->client = stream->client;
    server->head_begun = true;
    return server;
}

enum http_connection_state http1_server_advance(struct http1_server *server)
{
    for (bool more = true; more && !server->downstream.stream->failed;)
        more = server->transaction ? advance_transaction(server) : read_request(server);
    return server->state;
}

bool http1_server_has_switched(const struct http1_server *server)
{
    return server->switched && server->transaction;
}

void http1_server_free(struct http1_server *server)
{
    if (server)
        http_transaction_free(server->transaction);
    free(server);
}
