/*
 * What the agent is told of its sandbox. It acts on every sentence, so each is there only in a
 * session of which it is true. Nothing rests on the agent's heeding it.
 */
#ifndef SUPERVISOR_BRIEFING_H
#define SUPERVISOR_BRIEFING_H

#include "session/session.h"

/* Markdown that ends with the features' points, for the caller to free. The spec is complete. */
char *briefing_compose(const struct session *session);

#endif
