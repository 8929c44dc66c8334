/* A connection from the sandbox: what the resolver, tunnels and inspected connections share. */
#ifndef GATEWAY_CLIENT_H
#define GATEWAY_CLIENT_H

#include "gateway/gateway.h"
#include "gateway/outcome.h"

#define CLIENT_OPENING_MS 30000 /* for a handshake, or a request's head */
#define CLIENT_IDLE_MS 300000   /* between requests, or inside a body */

struct client {
    struct gateway *gateway;
    TAILQ_ENTRY(client) queue;
    int fd;
    char host[HOST_NAME_SIZE];
    struct destination to;
    struct outcome outcome;
    bool unreported; /* it is journalled at its end, unless its requests were */
    int64_t idle_ms; /* what client_idle() gave it; 0 while it is busy */
    struct event *deadline;
    /* Whoever serves it; released before the socket is closed. */
    void *server;
    void (*release)(void *server);
};

/* Takes the socket. */
struct client *client_new(struct gateway *gateway, int fd);
/* Marks it idle: it is closed after this long, or sooner if its place is needed. */
void client_idle(struct client *client, int64_t milliseconds);
void client_busy(struct client *client);
/* Has it see a reset when it is closed, and not a clean end. */
void client_mark_broken(const struct client *client);
void client_close(struct client *client);
/* Closes the longest-idle client if there is no room for one more. False if there is still none. */
bool client_make_room(struct gateway *gateway);

#endif
