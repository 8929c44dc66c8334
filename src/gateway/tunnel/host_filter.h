/*
 * Checks that a client of an `allow` host asks for that host: the TLS server name on port 443, and
 * the Host of every request on port 80. Other ports are not looked at. Pure.
 */
#ifndef GATEWAY_TUNNEL_HOST_FILTER_H
#define GATEWAY_TUNNEL_HOST_FILTER_H

#include "gateway/parse/http_request.h"

struct host_filter {
    enum {
        FILTER_HELLO,
        FILTER_HEAD,
        FILTER_BODY,
        FILTER_OPEN, /* nothing more to check */
    } state;
    const char *host;
    struct http_body body;
    bool websocket; /* the last request asked for one */
    char *refusal;
    bool mismatch; /* it was refused for naming another host */
};

/* Keeps `host`. */
struct host_filter host_filter_start(const char *host, uint16_t port);
/* How many of these bytes may pass now; offer the rest again, with more. Then look at `refusal`. */
size_t host_filter_pass(struct host_filter *filter, const char *bytes, size_t count);
void host_filter_free(struct host_filter *filter);

#endif
