/* What `approve` and `deny` share: finding the request that waits, showing it, and answering. */
#ifndef CLI_APPROVAL_H
#define CLI_APPROVAL_H

#include "base/error.h"

#define AUTO_APPROVAL __attribute__((cleanup(approval_free)))

struct approval {
    char *session;
    char *id;
};

/*
 * Shows the requests that `wanted` (a request's id, a session, or NULL for any) means. Fails unless
 * that is exactly one.
 */
int approval_choose(struct approval *chosen, const char *wanted, struct error *error);
/* Shows them all, however many. */
int approval_show(const char *wanted, struct error *error);
void approval_free(struct approval *chosen);

int approval_approve(const struct approval *chosen, struct error *error);
/* The sandbox is told the note, which may be NULL. */
int approval_deny(const struct approval *chosen, const char *note, struct error *error);

#endif
