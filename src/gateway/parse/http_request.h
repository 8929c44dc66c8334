/*
 * HTTP/1.1 requests, read strictly: whatever two servers could understand differently is invalid.
 * Pure.
 *
 * The parser is our own because the same code has to check spliced traffic on port 80, Debian 12
 * has no llhttp, http-parser is unmaintained, and libmicrohttpd would bring a second TLS library.
 */
#ifndef GATEWAY_PARSE_HTTP_REQUEST_H
#define GATEWAY_PARSE_HTTP_REQUEST_H

#include "base/buf.h"
#include "base/host_rule.h"
#include "base/status.h"

#define HTTP_HEAD_MAX ((size_t)64 << 10)
#define HTTP_HEAD_TOO_LARGE "the request's head is over 64 KB"
#define HTTP_FIELDS_MAX 128
#define HTTP_SWITCHING 101 /* the status that grants an upgrade */

struct http_field {
    const char *name;
    const char *value;
};

/* Every string lives in `storage`. */
struct http_request {
    char *storage;
    size_t size; /* of the head, as sent */
    const char *method;
    const char *target; /* starts with '/' */
    const char *path;   /* the target without its query */
    struct http_field fields[HTTP_FIELDS_MAX];
    size_t field_count;
    int64_t length; /* of the body, unless it is chunked */
    bool chunked;
    bool legacy; /* HTTP/1.0 */
    bool http2;  /* it came that way, and was written out as HTTP/1.1 */
    bool keep_alive;
    const char *problem; /* why it is invalid; static */
};

/* Free the request whatever the result. */
enum parse_result http_parse_request(const char *bytes, size_t count, struct http_request *request);
void http_request_free(struct http_request *request);

/* The first field of that name, or NULL. */
const char *http_field(const struct http_request *request, const char *name);
/* Whether a field's comma-separated values hold a word, in any case. */
bool http_field_has(const struct http_request *request, const char *name, const char *word);
/* Whether a name is among `names`, which ends with NULL, in any case. */
bool http_name_in(const char *name, const char *const *names);
bool http_has_body(const struct http_request *request);
/* Whether the Host field names this host, and no other port. */
bool http_names_host(const struct http_request *request, const char *host, uint16_t port);

/* A body's framing, as it is read. */
struct http_body {
    enum {
        FRAMING_DATA,
        FRAMING_CHUNK_SIZE,
        FRAMING_CHUNK_END,
        FRAMING_TRAILER,
        FRAMING_DONE,
    } state;
    bool chunked;
    int64_t left;
    unsigned trailers;
};

struct http_body http_body_start(const struct http_request *request);
/*
 * Consumes framing up to and including the next run of content, which `piece` then covers.
 * PARSE_INCOMPLETE with an empty piece asks for more input.
 */
enum parse_result http_body_next(struct http_body *body, struct reader *input,
                                 struct reader *piece);

#endif
