/* The rules about hosts, and what they make of a name and a port. Pure. */
#ifndef GATEWAY_POLICY_H
#define GATEWAY_POLICY_H

#include "base/host_rule.h"

enum rule_kind {
    RULE_DENY,
    RULE_PRIVATE,
    RULE_READ,
    RULE_ALLOW,
    /* These open nothing: they say how a host is treated once another rule has opened it. */
    RULE_MODEL,
    RULE_SIGN_IN,
    RULE_GIT,
    RULE_CREDENTIAL,
    RULE_KIND_COUNT,
};

struct rule_terms {
    enum rule_kind kind;
    bool listed;        /* from the domain list, so that the user's own rules come first */
    uint16_t binding;   /* of RULE_CREDENTIAL: its index in the broker's bindings */
    const char *origin; /* where the rule was written, in words */
};

struct policy_rule {
    struct rule_terms terms;
    char *text;
    char *origin;
    const char *name; /* in `text`'s block */
    bool subdomains;
    uint16_t port;
    struct policy_rule *same_name;
};

/* Start from {0}, which allows nothing. Owns its rules. */
struct policy {
    bool open; /* a host that no rule names is allowed */
    struct policy_rule **rules;
    size_t count;
    void *by_name;
};

enum access {
    ACCESS_NONE,
    ACCESS_ALLOW,
    ACCESS_READ,
    ACCESS_MODEL,
    ACCESS_SIGN_IN,
    ACCESS_GIT,
    ACCESS_CREDENTIAL,
};

/* Its rules belong to the policy. */
struct decision {
    enum access access;
    const struct policy_rule *rule;       /* that opened or denied the host, or NULL */
    const struct policy_rule *service;    /* that makes it brokered, or NULL */
    const struct policy_rule *credential; /* that binds a secret to it, or NULL */
    bool private_permitted;
    const char *reason; /* of ACCESS_NONE; static */
};

void policy_add(struct policy *policy, const struct host_rule *rule, struct rule_terms terms);
int policy_add_text(struct policy *policy, const char *text, struct rule_terms terms,
                    struct error *error);
void policy_free(struct policy *policy);

/* Both take a normalized name. The second answers for whichever port is open, if any is. */
struct decision policy_decide(const struct policy *policy, const char *name, uint16_t port);
struct decision policy_decide_name(const struct policy *policy, const char *name);

/* "allow", "read", "brokered" or "none". */
const char *access_name(enum access access);

#endif
