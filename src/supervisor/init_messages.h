/*
 * What init says, and when it may. Init shares a container with the agent, so nothing from it is
 * believed: a message that is malformed, or that the session's state does not permit, ends it.
 */
#ifndef SUPERVISOR_INIT_MESSAGES_H
#define SUPERVISOR_INIT_MESSAGES_H

#include "supervisor/supervisor.h"

/* For the connection to init. */
struct async_channel_handlers init_messages_handlers(struct supervisor *supervisor);

#endif
