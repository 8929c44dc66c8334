/* How a connection or a request ended, for the journal. */
#ifndef GATEWAY_OUTCOME_H
#define GATEWAY_OUTCOME_H

#include "gateway/address.h"
#include "gateway/ruling.h"

/* Start from {0}; free `reason`. */
struct outcome {
    bool blocked; /* by a rule, where a reason alone is a failure */
    char *reason;
    const char *finding; /* static */
    int64_t sent;
    int64_t received;
    struct address_text address;
};

/* The first reason given stands. */
void outcome_fail(struct outcome *outcome, const char *reason);
void outcome_block(struct outcome *outcome, const char *reason, const char *finding);
/* A `net` event, for the caller to add to and report. */
cJSON *outcome_event(const struct outcome *outcome, const char *action,
                     const struct destination *to);

#endif
