/* A connection from the sandbox: what the DNS server, tunnels and inspected connections share. */
#ifndef GATEWAY_CORE_CLIENT_H
#define GATEWAY_CORE_CLIENT_H

#include "gateway/core/access_log.h"
#include "gateway/core/gateway.h"

#define CLIENT_OPENING_MS 30000 /* for a handshake, or a request's head */
#define CLIENT_IDLE_MS 300000   /* between requests, or inside a body */
#define CLIENT_LINGER_MS 10000  /* to finish sending what has been answered already */
#define CLIENT_NO_PLACE "1,024 connections are in use already"

struct gateway_client {
    struct gateway *gateway;
    TAILQ_ENTRY(gateway_client) queue;
    int fd;
    char host[HOST_NAME_SIZE];
    struct destination to;
    struct access_log_entry log_entry;
    bool for_provider; /* its places are of those that are kept for the model */
    size_t places;
    bool unreported; /* it is journalled at its end, unless its requests were */
    int64_t idle_ms; /* what client_idle() gave it; 0 while it is busy */
    struct event *deadline;
    /* Whoever serves it; released before the socket is closed. */
    void *server;
    void (*release)(void *server);
    bool (*is_sending)(const void *server); /* see client_is_sending(); may be NULL */
};

/* Takes the socket. */
struct gateway_client *client_new(struct gateway *gateway, int fd);
/* Marks it idle: it is closed after this long, or sooner if its place is needed. */
void client_idle(struct gateway_client *client, int64_t milliseconds);
void client_busy(struct gateway_client *client);
/* Logs that a client kept us waiting for this long. */
void client_log_stall(struct access_log_entry *log_entry, int64_t milliseconds);
/* Has it see a reset when it is closed, and not a clean end. */
void client_mark_broken(const struct gateway_client *client);
/*
 * Once the sandbox has ended: whether a host has yet to get bytes that a program could take for
 * sent. A request does not count, since its sender waits for the reply or has given it up.
 */
bool client_is_sending(const struct gateway_client *client);
void client_close(struct gateway_client *client);
/*
 * Finds a new client a place, once its destination is known. Those of the model and its sign-in
 * hosts have GATEWAY_CLIENTS_MAX places, and all others as many, so neither kind can crowd out the
 * other. If all are taken, the longest-idle client of that kind is closed. If none is idle, the
 * newcomer's log entry says so, and the result is false.
 */
bool client_admit(struct gateway_client *newcomer);
/* One more in the same way, for a further stream. The client keeps it until it is closed. */
bool client_take_place(struct gateway_client *client);

#endif
