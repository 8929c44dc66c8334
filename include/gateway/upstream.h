/* Every way from the gateway to a real host, by libcurl: resolving, the proxy, TLS and HTTP. */
#ifndef GATEWAY_UPSTREAM_H
#define GATEWAY_UPSTREAM_H

#include <curl/curl.h>

#include "gateway/client.h"
#include "gateway/spool.h"

#define UPSTREAM_CONNECT_SECONDS 30

struct upstream;
struct transfer;

/* Only on_done may free the transfer. */
struct transfer_handlers {
    /* One line of the reply's head. False gives up. */
    bool (*on_header)(void *context, const char *line, size_t length);
    /* Returns `count`, 0 to give up, or CURL_WRITEFUNC_PAUSE to wait for transfer_resume(). */
    size_t (*on_body)(void *context, const char *bytes, size_t count);
    /* With 0, or with the HTTP status that fits the failure; the outcome then says why. */
    void (*on_done)(void *context, int failure);
    void *context;
    struct outcome *outcome;
};

struct fetch {
    const char *method;
    const char *target;
    const struct strv *fields; /* whole lines */
    const struct spool *body;  /* or NULL */
    CURLSH *pool;              /* the connections that it may reuse and add to */
    bool once;                 /* never sent again, which a stale connection would take */
};

/* Takes `roots`, a file of trusted certificates, which is read when first needed. */
struct upstream *upstream_new(const struct gateway *gateway, int roots);
/* Connections that one client's requests share. Free it after its last transfer. */
CURLSH *upstream_pool_new(void);

/* Both resolve the name anew for each connection, and check the very address that they dial. */
struct transfer *transfer_fetch(const struct client *client, const struct fetch *fetch,
                                const struct transfer_handlers *handlers);
struct transfer *transfer_dial(const struct client *client,
                               const struct transfer_handlers *handlers);
/* A dialled socket, for the caller to close; or -1. */
int transfer_socket(const struct transfer *transfer);
void transfer_resume(struct transfer *transfer);
/* Grows whenever bytes move, either way. */
int64_t transfer_progress(const struct transfer *transfer);
/* Whether any of the request has gone out. */
bool transfer_has_asked(const struct transfer *transfer);
void transfer_free(struct transfer *transfer);

#endif
