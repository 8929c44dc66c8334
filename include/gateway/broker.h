/* What the gateway must know about a session besides its host rules. It holds no real secret. */
#ifndef GATEWAY_BROKER_H
#define GATEWAY_BROKER_H

#include "base/json.h"
#include "gateway/policy.h"
#include "protocol/git_route.h"

/* How a secret is put into a request. */
struct binding {
    char *header;
    char *prefix;
    char *basic_user; /* or NULL */
    bool writes;
};

/* Which credentials of the sandbox's own the model API may be sent. */
enum guest_credentials {
    GUEST_NONE,
    GUEST_BEARER, /* a subscriber's token, which we never see at rest */
    GUEST_ANY,
};

/* Start from {0}. Owns everything in it. */
struct broker {
    char *placeholder;
    struct binding *bindings;
    size_t binding_count;
    enum guest_credentials guest;

    /* ANTHROPIC_BASE_URL, if set: its host as the sandbox knows it, and its path. */
    char *relay_host;
    char *relay_origin; /* where that name leads, if it is only an alias */
    char *relay_prefix;
    uint16_t relay_port;

    struct git_scope git;
    struct strv decoy_needles;
    char *proxy;
    char *no_proxy;
    int64_t timeout_seconds; /* network.timeout */
    char *spool_folder;
};

/* Returns the new binding's index. */
uint16_t broker_add_binding(struct broker *broker, const char *header, const char *prefix,
                            const char *basic_user, bool writes);
/* How the secret for such a host is sent, or NULL if none is bound to it. */
const struct binding *broker_binding(const struct broker *broker, const struct decision *decision);
/* The proxy to go through for a host, or NULL. */
const char *broker_proxy_for(const struct broker *broker, const char *host, uint16_t port);

cJSON *broker_to_json(const struct broker *broker);
void broker_from_json(struct broker *broker, const cJSON *json);
void broker_free(struct broker *broker);

#endif
