/* Which of a project's copies a new session gets. */
#ifndef WORKSPACE_CLAIM_H
#define WORKSPACE_CLAIM_H

#include "session/session.h"
#include "workspace/copy.h"

/*
 * First finishes what killed sessions left. Then locks the first idle copy, or the clone that is to
 * be resumed, or a new one.
 */
int claim_copy(struct copy *copy, struct session *session, struct error *error);

#endif
