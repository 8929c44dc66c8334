/* Decides the requests that the gateway refers: pushes, LFS uploads, and writes to GitHub's API. */
#ifndef PUSH_FEATURE_H
#define PUSH_FEATURE_H

#include "session/authorization.h"
#include "session/session.h"

extern const struct session_part push_gate_part;

/* It holds from the part's `open` to its `close`. */
const struct git_scope *push_gate_scope(const struct push_gate *gate);

/* The referral and its request live until push_gate_take_end(). */
void push_gate_take(struct push_gate *gate, struct referral *referral);
/* The host's reply to referral_consult(); `status` is 0 if none came, or one over 2 MB. */
void push_gate_take_reply(struct push_gate *gate, struct referral *referral, int status,
                          const char *body, size_t length);
/*
 * Once for each referral. `status` and `reply` (its first 64 KB) are the host's; `status` is 0 if
 * it was not asked or did not answer, as when the client left first.
 */
void push_gate_take_end(struct push_gate *gate, const struct referral *referral, int status,
                        const char *reply, size_t length);

#endif
