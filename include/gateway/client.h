/* A connection from the sandbox: what the resolver, tunnels and inspected connections share. */
#ifndef GATEWAY_CLIENT_H
#define GATEWAY_CLIENT_H

#include "gateway/address.h"
#include "gateway/gateway.h"
#include "gateway/ruling.h"

#define CLIENT_OPENING_MS 30000 /* for a handshake, or a request's head */
#define CLIENT_IDLE_MS 300000   /* between requests, or inside a body */

/* How a connection or a request ended, for the journal. Start from {0}. */
struct outcome {
    bool blocked; /* by a rule, where a reason alone is a failure */
    char *reason;
    const char *finding; /* static */
    int64_t sent;
    int64_t received;
    struct address_text address;
};

struct client {
    struct gateway *gateway;
    TAILQ_ENTRY(client) queue;
    int fd;
    char host[HOST_NAME_SIZE];
    struct destination to;
    struct outcome outcome;
    bool unreported; /* it is journalled at its end, unless its requests were */
    bool idle;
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
void client_close(struct client *client);
/* Closes the longest-idle client if there is no room for one more. False if there is still none. */
bool client_make_room(struct gateway *gateway);

/* The first reason given stands. */
void outcome_fail(struct outcome *outcome, const char *reason);
void outcome_block(struct outcome *outcome, const char *reason, const char *finding);
/* A `net` event, for the caller to add to and report. */
cJSON *outcome_event(const struct outcome *outcome, const char *action,
                     const struct destination *to);

#endif
