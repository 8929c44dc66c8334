/* Writes one HTTP reply to a client: the host's, as it arrives, or one of our own. */
#ifndef GATEWAY_REPLY_H
#define GATEWAY_REPLY_H

#include "gateway/scrub.h"
#include "gateway/stream.h"

#define REPLY_HEAD_MAX ((size_t)256 << 10)

/* Start from {.stream = ..., .request = ...}. */
struct reply {
    struct stream *stream;
    const struct http_request *request;
    struct scrub scrub;
    bool closes; /* the connection ends after it */
    int status;

    struct buf head;
    bool head_read;
    char *length_field;
    bool recoded; /* the host framed it by a transfer coding, so its length does not hold */
    bool chunked;
    bool begun; /* something was written, so no other reply can take its place */
};

/* Takes a line of the host's head; `head_read` is set by the last. False if it is malformed. */
bool reply_take_header(struct reply *reply, const char *line, size_t length);
void reply_write_head(struct reply *reply);
void reply_write_body(struct reply *reply, const void *bytes, size_t count);
void reply_write_end(struct reply *reply);

/* A whole reply of our own. */
void reply_write_own(struct reply *reply, int status, const char *content_type, const void *body,
                     size_t length);
/* The same with a line of text, in the model API's error format if `as_json`. */
void reply_write_notice(struct reply *reply, int status, const char *text, bool as_json);
void reply_free(struct reply *reply);

#endif
