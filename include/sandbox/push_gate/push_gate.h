/* Decides the requests that the gateway refers: pushes, LFS uploads, and writes to GitHub's API. */
#ifndef SANDBOX_PUSH_GATE_H
#define SANDBOX_PUSH_GATE_H

#include "gateway/git_route.h"
#include "sandbox/session.h"

extern const struct session_part push_gate_part;

/* Both hold from the part's `open` to its `close`. */
const struct git_scope *push_gate_scope(const struct session *session);
struct referral_handlers push_gate_handlers(struct session *session);

#endif
