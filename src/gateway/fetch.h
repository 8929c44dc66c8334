/* One HTTP request to a real host, and its reply as it arrives. */
#ifndef GATEWAY_FETCH_H
#define GATEWAY_FETCH_H

#include "gateway/spool.h"
#include "gateway/upstream.h"

struct fetch;

struct fetch_request {
    const char *method;
    const char *target;
    const struct strv *fields; /* whole lines */
    const struct spool *body;  /* or NULL; it must outlive the fetch */
    CURLSH *pool;              /* the connections that it may reuse and add to */
    bool once;                 /* never sent again, which a stale connection would take */
};

/* Only transfer.on_done may free the fetch. It gets 504 if nothing moves for network.timeout. */
struct fetch_handlers {
    /* One line of the reply's head. False gives up. */
    bool (*on_header)(void *context, const char *line, size_t length);
    /* Returns `count`, 0 to give up, or CURL_WRITEFUNC_PAUSE to wait for fetch_resume(). */
    size_t (*on_body)(void *context, const char *bytes, size_t count);
    struct transfer_handlers transfer;
};

/* Connections that one client's requests share. Clean it up after its last fetch. */
CURLSH *fetch_pool_new(void);

struct fetch *fetch_start(const struct client *client, const struct fetch_request *request,
                          const struct fetch_handlers *handlers);
void fetch_resume(struct fetch *fetch);
/* Whether the request has begun to go out. */
bool fetch_has_asked(const struct fetch *fetch);
void fetch_free(struct fetch *fetch);

#endif
