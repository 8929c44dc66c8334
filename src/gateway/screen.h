/*
 * Checks that a client of an `allow` host asks for that host: the TLS server name on port 443, and
 * the Host of every request on port 80. Other ports are not looked at. Pure.
 */
#ifndef GATEWAY_SCREEN_H
#define GATEWAY_SCREEN_H

#include "gateway/http.h"

struct screen {
    enum {
        SCREEN_HELLO,
        SCREEN_HEAD,
        SCREEN_BODY,
        SCREEN_OPEN, /* nothing more to check */
    } state;
    const char *host;
    struct http_body body;
    bool websocket; /* the last request asked for one */
    char *refusal;
    bool mismatch; /* it was refused for naming another host */
};

/* Keeps `host`. */
struct screen screen_start(const char *host, uint16_t port);
/* How many of these bytes may pass now; offer the rest again, with more. Then look at `refusal`. */
size_t screen_pass(struct screen *screen, const char *bytes, size_t count);
void screen_free(struct screen *screen);

#endif
