/* What every layer of the gateway process shares. The process has one, and never frees it. */
#ifndef GATEWAY_CORE_GATEWAY_H
#define GATEWAY_CORE_GATEWAY_H

#include <sys/queue.h>

#include "base/loop.h"
#include "gateway/policy/gateway_config.h"
#include "gateway/policy/host_policy.h"
#include "gateway/policy/read_budget.h"

struct gateway {
    struct event_base *loop;
    struct host_policy policy;
    struct gateway_config config;
    struct read_budget read_budget;

    /* Each of these is opaque outside the layer that defines it. */
    struct dns_server *dns;
    struct certificate_authority *ca;
    struct upstream *upstream;
    struct usage_budget *usage;

    LIST_HEAD(, listener) listeners;
    size_t listener_count;
    TAILQ_HEAD(, gateway_client) clients; /* idle ones in the order in which they fell idle */
    size_t client_count;
    size_t places[2]; /* taken by clients, by `for_provider` */
    bool crowded;     /* there were many since memory was last given back */
    LIST_HEAD(, http_transaction) transactions;
    uint32_t last_transaction_id;
    int64_t spooled; /* bytes of request bodies now held */
    int spare_pipe[2];
    size_t wide_windows;       /* hosts' HTTP/2 streams that may run far ahead */
    uint64_t http1_hosts[256]; /* hashes of those that declined HTTP/2 */
};

#endif
