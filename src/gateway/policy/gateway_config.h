/*
 * What the gateway must know about a session besides its host rules. It holds samples of the values
 * that are searched for, and the proxy's password, but no secret that is added to a request.
 */
#ifndef GATEWAY_POLICY_GATEWAY_CONFIG_H
#define GATEWAY_POLICY_GATEWAY_CONFIG_H

#include "agent/provider_scope.h"
#include "base/json.h"
#include "gateway/credentials/credential.h"
#include "gateway/policy/host_policy.h"
#include "protocol/git_route.h"

/* Which credentials of the sandbox's own the model API may be sent. */
enum credential_passthrough {
    PASSTHROUGH_NONE,
    PASSTHROUGH_USERS, /* those that the supervisor knows to be the user's */
    PASSTHROUGH_ANY,   /* under `docker run`, where the user brings what we never see */
};

/* Start from {0}. Owns everything in it but the provider. */
struct gateway_config {
    const struct provider *provider;
    char *placeholder;
    struct credential_binding *bindings;
    size_t binding_count;
    enum credential_passthrough passthrough;

    struct provider_scope scope;
    /* A base URL that the sandbox knows by an alias: that name, and where it leads. Or NULL. */
    char *base_url_host;
    char *base_url_origin;

    struct git_scope git;
    struct strv decoy_needles;
    struct strv sign_in_needles;
    struct strv secret_file_needles;
    struct strv pinned_hosts; /* NAME=ADDRESS */
    bool asks_user;           /* about a host that was refused */
    char *proxy;
    char *no_proxy;
    int64_t timeout_seconds; /* network.timeout */
    int64_t read_budget;
    int64_t max_tokens; /* 0: no cap */
    char *spool_folder;
};

/* Returns the new binding's index. */
uint16_t gateway_config_add_binding(struct gateway_config *config, const char *header,
                                    const char *prefix, const char *basic_user, bool writes);
/* How the secret for such a host is sent, or NULL if none is bound to it. Stays the config's. */
const struct credential_binding *gateway_config_binding(const struct gateway_config *config,
                                                        const struct host_decision *decision);
/* The address that the user gave for a host, or NULL. Stays the config's. */
const char *gateway_config_address_for(const struct gateway_config *config, const char *host);
/* The proxy to go through for a host, or NULL. */
const char *gateway_config_proxy_for(const struct gateway_config *config, const char *host,
                                     uint16_t port);

/* The caller frees the JSON. */
cJSON *gateway_config_to_json(const struct gateway_config *config);
void gateway_config_from_json(struct gateway_config *config, const cJSON *json);
void gateway_config_free(struct gateway_config *config);

#endif
