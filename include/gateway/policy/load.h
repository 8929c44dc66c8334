/* Turns the settings into the gateway's rules, for a session and for `explain`. */
#ifndef GATEWAY_POLICY_LOAD_H
#define GATEWAY_POLICY_LOAD_H

#include "config/config.h"
#include "gateway/broker.h"
#include "gateway/policy.h"

#define MODEL_HOST "api.anthropic.com"

/*
 * Fills a policy and a broker that start from {0}; free both whatever the result. The broker's
 * first bindings are config->credentials, in order. Without `brokered` it has none.
 */
int network_rules_load(const struct config *config, bool brokered, struct policy *policy,
                       struct broker *broker, char **base_url, struct error *error);
/* A decision in words, such as "downloads only". */
const char *network_rules_describe(const struct decision *decision);

#endif
