#include "gateway/conversation.h"

#include <stdlib.h>

#include "gateway/exchange.h"

enum {
    LINGER_MS = 10000
};

struct conversation {
    struct client *client;
    struct stream stream;
    CURLSH *pool;
    struct exchange *exchange;
    bool head_begun; /* the next request's time is running */
    bool closing;
    bool shut; /* the client has had all our bytes */
};

static void start_closing(struct conversation *conversation, bool orderly)
{
    conversation->closing = true;
    if (orderly)
        stream_finish(&conversation->stream);
    client_idle(conversation->client, CLIENT_IDLE_MS);
}

/* Closing on unread input would reset the connection, and the client could lose our reply. */
static bool linger(struct conversation *conversation)
{
    struct stream *stream = &conversation->stream;

    buf_clear(&stream->input);
    if (stream->output.length > 0)
        return true;
    if (!conversation->shut) {
        conversation->shut = true;
        shutdown(conversation->client->fd, SHUT_WR);
        client_idle(conversation->client, LINGER_MS);
    }
    return !stream->ended;
}

static void refuse_malformed(struct conversation *conversation, const struct http_request *request)
{
    struct reply reply = {.stream = &conversation->stream, .request = request, .closes = true};

    conversation->client->unreported = true;
    outcome_block(&conversation->client->outcome, request->problem, NULL);
    reply_write_notice(&reply, 400, request->problem, false);
    reply_free(&reply);
    start_closing(conversation, true);
}

/* These two return whether there may be more to do at once. */
static bool read_request(struct conversation *conversation)
{
    struct stream *stream = &conversation->stream;
    struct http_request request;

    if (stream_is_full(stream))
        return false;
    const enum parse_result result =
        http_parse_request(buf_text(&stream->input), stream->input.length, &request);
    if (result == PARSE_COMPLETE) {
        buf_drop(&stream->input, request.size);
        conversation->head_begun = false;
        conversation->client->unreported = false;
        if (!conversation->pool)
            conversation->pool = fetch_pool_new();
        conversation->exchange = exchange_new(stream, conversation->pool, &request);
    } else if (result == PARSE_INVALID) {
        refuse_malformed(conversation, &request);
    } else if (stream->ended) {
        start_closing(conversation, false);
    } else if (stream->input.length > 0 && !conversation->head_begun) {
        conversation->head_begun = true;
        client_idle(conversation->client, CLIENT_OPENING_MS);
    }
    http_request_free(&request);
    return result == PARSE_COMPLETE;
}

static bool advance_exchange(struct conversation *conversation)
{
    struct exchange *exchange = conversation->exchange;
    struct stream *stream = &conversation->stream;

    if (exchange->stage == EXCHANGE_READING)
        exchange_read_body(exchange);
    /* In HTTP/1.0, a clean close could pass for the reply's end. */
    if (exchange->cut_short && exchange->request.legacy) {
        client_mark_broken(conversation->client);
        stream->failed = true;
        return false;
    }
    if (exchange->stage == EXCHANGE_DONE) {
        if (exchange->reply.closes || exchange->cut_short)
            start_closing(conversation, !exchange->cut_short);
        else
            client_idle(conversation->client, CLIENT_IDLE_MS);
        exchange_free(TAKE(conversation->exchange));
        return true;
    }
    if (stream->ended && (stream->tls || exchange->stage == EXCHANGE_READING)) {
        stream->failed = true;
        return false;
    }
    /* Without TLS, a client may close its sending half and wait; or it may have left for good. */
    if (stream->ended)
        client_idle(conversation->client, CLIENT_IDLE_MS);
    if (exchange->fetch && !stream_is_full(stream))
        fetch_resume(exchange->fetch);
    return false;
}

static void on_change(void *context)
{
    struct conversation *conversation = context;
    struct stream *stream = &conversation->stream;

    for (bool more = true; more && !conversation->closing && !stream->failed;)
        more = conversation->exchange ? advance_exchange(conversation) : read_request(conversation);
    if (stream->failed || (conversation->closing && !linger(conversation)))
        client_close(conversation->client);
    else
        stream_settle(stream, !conversation->exchange);
}

static void release(void *server)
{
    struct conversation *conversation = server;

    exchange_free(conversation->exchange);
    if (conversation->pool)
        curl_share_cleanup(conversation->pool);
    stream_close(&conversation->stream);
    free(conversation);
}

void conversation_serve(struct client *client)
{
    struct conversation *conversation = xcalloc(1, sizeof *conversation);

    conversation->client = client;
    conversation->head_begun = true;
    stream_open(&conversation->stream, client, on_change, conversation);
    client->server = conversation;
    client->release = release;
    client_idle(client, CLIENT_OPENING_MS);
}
