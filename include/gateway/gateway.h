/* The gateway process: one event loop, and what its modules share. */
#ifndef GATEWAY_GATEWAY_H
#define GATEWAY_GATEWAY_H

#include <sys/queue.h>

#include "base/buf.h"
#include "base/loop.h"
#include "gateway/broker.h"
#include "gateway/policy.h"
#include "gateway/protocol.h"
#include "gateway/stand_in.h"

struct gateway {
    struct event_base *loop;
    struct policy policy;
    struct broker broker;
    struct stand_ins stand_ins;
    struct authority *authority;
    struct upstream *upstream;

    TAILQ_HEAD(, listener) listeners; /* least recently used first */
    size_t listener_count;
    TAILQ_HEAD(, client) clients; /* idle ones in the order in which they fell idle */
    size_t client_count;
    bool crowded; /* there were many since memory was last given back */
    LIST_HEAD(, exchange) exchanges;
    uint32_t last_exchange_id;
    int64_t spooled; /* bytes of request bodies now held */
    int spare_pipe[2];

    /* Resolvers ask for both kinds of address, which is one lookup to a reader of the log. */
    struct {
        char name[HOST_NAME_SIZE];
        uint16_t type;
    } unpaired_lookup;
};

/* Serves the supervisor at GATEWAY_SOCKET_FD until told to stop. Returns only on failure. */
int gateway_run(struct error *error);

/* Waits while the supervisor is behind: a flood is slowed, and none of it is lost. Keeps `fd`. */
void gateway_tell(enum gateway_message type, const struct buf *payload, int fd);
/* Takes the event. */
void gateway_report(cJSON *event);

#endif
