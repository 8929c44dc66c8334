/*
 * One inspected request, from its head to the end of its reply: it is read whole and checked, the
 * supervisor is asked for what it needs, and it is forwarded or refused.
 */
#ifndef GATEWAY_HTTP_TRANSACTION_H
#define GATEWAY_HTTP_TRANSACTION_H

#include "gateway/http/forward.h"
#include "gateway/policy/body_check.h"
#include "protocol/gateway.h"

enum http_transaction_stage {
    TRANSACTION_READING,
    TRANSACTION_WAITING, /* for the supervisor */
    TRANSACTION_FORWARDING,
    TRANSACTION_DONE,
};

struct http_transaction {
    LIST_ENTRY(http_transaction) siblings;
    struct gateway_client *client;
    uint32_t id;
    enum http_transaction_stage stage;
    struct access_log_entry log_entry;

    struct http_request request;
    struct destination host; /* the client's, but the whole host's if the rules refuse this path */
    struct http_verdict verdict;
    struct http_body framing;
    int64_t body_read;
    struct body_check *check;
    struct spool body;

    bool authorizing; /* the supervisor holds an authorization for it, and awaits its end */
    struct http_forward forward;
    struct http_response response;
    bool cut_short; /* the reply broke off, which the client must be able to tell */
};

/* Takes the request. The caller frees the result, which uses the stream and the pool till then. */
struct http_transaction *http_transaction_new(struct tls_stream *stream, CURLSH *pool,
                                              struct http_request *request);
/* Uses what belongs to the body of the stream's input. */
void http_transaction_read_body(struct http_transaction *transaction);
/* Reports it, however far it got. */
void http_transaction_free(struct http_transaction *transaction);

/* GATEWAY_ADMISSION, _GRANT, _ANSWER or _FAIL. One whose client has left is ignored. */
void http_transaction_take_decision(const struct gateway *gateway, enum gateway_message type,
                                    struct reader *payload);

#endif
