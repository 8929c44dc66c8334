/* What the journal is told of a connection or a request, gathered while it lasts. */
#ifndef GATEWAY_CORE_ACCESS_LOG_H
#define GATEWAY_CORE_ACCESS_LOG_H

#include "gateway/policy/address.h"
#include "gateway/policy/http_policy.h"

/* Start from {0}; free `reason`. */
struct access_log_entry {
    bool blocked; /* by a rule, where a reason alone is a failure */
    char *reason;
    const char *finding; /* static */
    int64_t sent;
    int64_t received;
    struct address_text address;
};

/* The first reason given stands. */
void access_log_fail(struct access_log_entry *log_entry, const char *reason);
void access_log_block(struct access_log_entry *log_entry, const char *reason, const char *finding);
/* A `net` event, for the caller to add to and report. */
cJSON *access_log_event(const struct access_log_entry *log_entry, const char *action,
                        const struct destination *to);

#endif
