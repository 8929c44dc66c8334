/*
 * One inspected request, from its head to the end of its reply. exchange.c reads and judges it;
 * forward.c sends on what passed.
 */
#ifndef GATEWAY_EXCHANGE_H
#define GATEWAY_EXCHANGE_H

#include "gateway/body_check.h"
#include "gateway/fetch.h"
#include "gateway/reply.h"

enum exchange_stage {
    EXCHANGE_READING,
    EXCHANGE_WAITING, /* for the supervisor */
    EXCHANGE_FORWARDING,
    EXCHANGE_DONE,
};

struct exchange {
    LIST_ENTRY(exchange) siblings;
    struct client *client;
    CURLSH *pool;
    uint32_t id;
    enum exchange_stage stage;
    struct outcome outcome;

    struct http_request request;
    struct ruling ruling;
    struct http_body framing;
    int64_t body_read;
    struct body_check *check;
    struct spool body;

    bool referred;
    bool consulting;  /* the host's reply is for the supervisor */
    bool lacks_token; /* a git token would have gone with it, had the user given one */
    struct fetch *fetch;

    struct reply reply;
    int host_status;
    struct buf kept; /* the start of the host's reply to a referred request */
    bool cut_short;  /* the reply broke off, which the client must be able to tell */
};

/* Takes the request. */
struct exchange *exchange_new(struct stream *stream, CURLSH *pool, struct http_request *request);
/* Uses what belongs to the body of the stream's input. */
void exchange_read_body(struct exchange *exchange);
/* Ends it with our own reply, which gives the outcome's reason. */
void exchange_give_up(struct exchange *exchange, int status);
void exchange_finish(struct exchange *exchange);
/* Reports it, however far it got. */
void exchange_free(struct exchange *exchange);

/* GATEWAY_GRANT, _ANSWER or _FAIL. One for a request whose client has left is ignored. */
void exchange_take_decision(const struct gateway *gateway, enum gateway_message type,
                            struct reader *payload);

#endif
