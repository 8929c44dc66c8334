/* Writes one HTTP response to a client: the host's, as it arrives, or one of our own. */
#ifndef GATEWAY_HTTP_RESPONSE_H
#define GATEWAY_HTTP_RESPONSE_H

#include "gateway/credentials/secret_mask.h"
#include "gateway/parse/reply_scan.h"
#include "gateway/tls/stream.h"

#define HTTP_RESPONSE_HEAD_MAX ((size_t)256 << 10)

/* Start from {.stream = ..., .request = ...}. */
struct http_response {
    struct tls_stream *stream;
    const struct http_request *request;
    struct secret_mask mask;
    struct reply_scan *scan; /* or NULL; it is owned, and sees what the client sees */
    bool closes;             /* the connection ends after it */
    int status;

    struct buf head;
    bool head_read;
    char *length_field;
    bool recoded; /* the host framed it by a transfer coding, so its length does not hold */
    bool chunked;
    bool begun; /* something was written, so no other reply can take its place */
};

/* Takes a line of the host's head; `head_read` is set by the last. False if it is malformed. */
bool http_response_take_header(struct http_response *response, const char *line, size_t length);
void http_response_write_head(struct http_response *response);
void http_response_write_body(struct http_response *response, const void *bytes, size_t count);
void http_response_write_end(struct http_response *response);

/* A whole reply of our own. */
void http_response_write_own(struct http_response *response, int status, const char *content_type,
                             const void *body, size_t length);
/* The same with a line of text, in the provider's error format unless that is NULL. */
void http_response_write_notice(struct http_response *response, int status, const char *text,
                                const struct provider *provider);
void http_response_free(struct http_response *response);

#endif
