/* Every connection from the gateway to a real host, by libcurl: resolving, the proxy and TLS. */
#ifndef GATEWAY_UPSTREAM_TRANSFER_H
#define GATEWAY_UPSTREAM_TRANSFER_H

#include <curl/curl.h>

#include "gateway/core/client.h"

#define UPSTREAM_IDLE_SECONDS 60 /* after which a connection is not used again */

struct upstream;

/* What is to be spoken on a connection that libcurl only makes. */
enum upstream_protocol {
    UPSTREAM_OPAQUE, /* the client's own bytes, its TLS included */
    UPSTREAM_HTTP1,  /* these two have TLS if the client has */
    UPSTREAM_HTTP2,
};

struct upstream_transfer_handlers {
    /* With 0, or with the HTTP status that fits the failure; the log entry then says why. */
    void (*on_done)(void *context, int failure);
    void *context;
    struct access_log_entry *log_entry;
};

/* It resolves its name anew for each connection, and checks the very address that it dials. */
struct upstream_transfer {
    struct upstream *upstream;
    const struct gateway_client *client;
    struct upstream_transfer_handlers handlers;
    CURL *easy;
    struct curl_slist *connect_to;
    bool proxied;
    bool unchecked; /* it may dial any address */
    bool is_dial;   /* it only connects */
    bool dialled;
    bool refused;
    enum upstream_protocol protocol;
    bool agreed_on_http2;
    char error[CURL_ERROR_SIZE];
};

/* Takes `roots`, a file of trusted certificates, which is read when first needed. */
struct upstream *upstream_new(const struct gateway *gateway, int roots);

/* The caller sets its own options on `easy`, and launches it. `direct` passes the proxy by. */
struct upstream_transfer *upstream_transfer_new(const struct gateway_client *client,
                                                const char *url, bool direct,
                                                const struct upstream_transfer_handlers *handlers);
void upstream_transfer_launch(const struct upstream_transfer *transfer);
/* From a write callback: whether to read again at once, without a turn of the loop. */
void upstream_transfer_expect_more(const struct upstream_transfer *transfer, bool more);
/* Not from one of libcurl's callbacks; on_done may. */
void upstream_transfer_free(struct upstream_transfer *transfer);

/* Launches a transfer that only connects to the client's host. */
struct upstream_transfer *upstream_transfer_dial(const struct gateway_client *client,
                                                 enum upstream_protocol protocol,
                                                 const struct upstream_transfer_handlers *handlers);
/* Its socket, for the caller to close; or -1. */
int upstream_transfer_socket(const struct upstream_transfer *transfer);

/* What a request to the client's host has for Host. The caller frees it. */
char *upstream_transfer_authority(const struct gateway_client *client);
/* Logs that the client's host failed, and returns the HTTP status for that. */
int upstream_transfer_blame(const struct gateway_client *client, const char *cause,
                            struct access_log_entry *log_entry);

#endif
