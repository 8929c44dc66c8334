/* Every connection from the gateway to a real host, by libcurl: resolving, the proxy and TLS. */
#ifndef GATEWAY_UPSTREAM_H
#define GATEWAY_UPSTREAM_H

#include <curl/curl.h>

#include "gateway/client.h"

struct upstream;

struct transfer_handlers {
    /* With 0, or with the HTTP status that fits the failure; the outcome then says why. */
    void (*on_done)(void *context, int failure);
    void *context;
    struct outcome *outcome;
};

/* It resolves its name anew for each connection, and checks the very address that it dials. */
struct transfer {
    struct upstream *upstream;
    const struct client *client;
    struct transfer_handlers handlers;
    CURL *easy;
    bool proxied;
    bool unchecked; /* it may dial any address */
    bool dialled;
    bool refused;
    char error[CURL_ERROR_SIZE];
};

/* Takes `roots`, a file of trusted certificates, which is read when first needed. */
struct upstream *upstream_new(const struct gateway *gateway, int roots);

/* The caller sets its own options on `easy`, and launches it. `direct` passes the proxy by. */
struct transfer *transfer_new(const struct client *client, const char *url, bool direct,
                              const struct transfer_handlers *handlers);
void transfer_launch(const struct transfer *transfer);
/* From a write callback: whether to read again at once, without a turn of the loop. */
void transfer_expect_more(const struct transfer *transfer, bool more);
/* Not from one of libcurl's callbacks; on_done may. */
void transfer_free(struct transfer *transfer);

/* Launches a transfer that only connects to the client's host. */
struct transfer *transfer_dial(const struct client *client,
                               const struct transfer_handlers *handlers);
/* Its socket, for the caller to close; or -1. */
int transfer_socket(const struct transfer *transfer);

#endif
