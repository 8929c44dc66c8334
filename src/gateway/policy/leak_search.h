/* Looks through outgoing bytes for the values that must not go where those are going. Pure. */
#ifndef GATEWAY_POLICY_LEAK_SEARCH_H
#define GATEWAY_POLICY_LEAK_SEARCH_H

#include "base/decoy.h"
#include "gateway/policy/http_policy.h"

enum leak_kind {
    LEAK_DECOY,
    LEAK_SIGN_IN,
    LEAK_SECRET_FILE, /* a value from a secret file that the user let in */
    LEAK_KIND_COUNT,
};

/* Both are static. */
struct leak {
    const char *refusal;
    const char *finding;
};

/* One search through a stream, which borrows the config's needles. {0} looks for nothing. */
struct leak_search {
    struct decoy_search of[LEAK_KIND_COUNT];
};

/* For every kind. */
struct leak_search leak_search_start(const struct gateway_config *config);
/* For the kinds that have no business in a request with this verdict. */
struct leak_search leak_search_for_request(const struct gateway_config *config,
                                           const struct destination *to,
                                           const struct http_verdict *verdict);
void leak_search_feed(struct leak_search *search, const void *bytes, size_t count);
/* NULL while nothing was found. */
const struct leak *leak_search_result(const struct leak_search *search);
/* All at once, which leaves `search` as it was. */
const struct leak *leak_search_through(struct leak_search search, const void *bytes, size_t count);

#endif
