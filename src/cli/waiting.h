/* What `approve` and `deny` share: finding the request that waits, showing it, and answering. */
#ifndef CLI_WAITING_H
#define CLI_WAITING_H

#include "base/error.h"

#define AUTO_WAITING __attribute__((cleanup(waiting_free)))

struct waiting {
    char *session;
    char *id;
};

/*
 * Shows the requests that `wanted` (a request's id, a session, or NULL for any) means. Fails unless
 * that is exactly one.
 */
int waiting_choose(struct waiting *chosen, const char *wanted, struct error *error);
/* Shows them all, however many. */
int waiting_show(const char *wanted, struct error *error);
void waiting_free(struct waiting *chosen);

int waiting_approve(const struct waiting *chosen, struct error *error);
/* The sandbox is told the note, which may be NULL. */
int waiting_deny(const struct waiting *chosen, const char *note, struct error *error);

#endif
