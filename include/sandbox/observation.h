/* Turns what init says it saw into events. Pure, and trusts none of it. */
#ifndef SANDBOX_OBSERVATION_H
#define SANDBOX_OBSERVATION_H

#include "base/channel.h"
#include "base/record.h"

struct observation {
    cJSON *event; /* the caller's to free */
    bool awaits_verdict;
};

/* False if the message is malformed, or no observation. `claude_uid` is shown as "claude". */
bool observation_decode(const struct message *message, int64_t claude_uid,
                        struct observation *observation);

#endif
