/* The format of security/allowed-domains.txt. Pure. */
#ifndef GATEWAY_POLICY_DOMAIN_LIST_H
#define GATEWAY_POLICY_DOMAIN_LIST_H

#include "base/strv.h"
#include "gateway/policy/host_policy.h"

#define DOMAIN_LIST_MAX ((size_t)8 << 20)

struct domain_list {
    const char *name; /* for errors, and for the rules' origins */
    const char *text;
    size_t length;
    bool defaults;           /* take the unnamed first part */
    const struct strv *sets; /* and the parts of these names */
};

/* Adds the chosen parts' rules, and the name of every part to `known_sets`. Checks all lines. */
int domain_list_load(const struct domain_list *list, struct host_policy *policy,
                     struct strv *known_sets, struct error *error);

#endif
