/* A session's end, from wherever its start had got to. */
#ifndef SUPERVISOR_SHUTDOWN_H
#define SUPERVISOR_SHUTDOWN_H

#include "supervisor/event_loop.h"

/* To SESSION_CLOSED, unless it is there. Only once nothing runs inside. */
void shutdown_close_features(struct supervisor *supervisor);
/* Sees to the container, seals the log and leaves the registry. Returns the exit status. */
int shutdown_session(struct supervisor *supervisor, struct event_loop *loop);

#endif
