/* The gateway's place in a session: its process, its credentials, and trust in its CA. */
#ifndef GATEWAY_FEATURE_H
#define GATEWAY_FEATURE_H

#include "protocol/init.h"
#include "session/session.h"

extern const struct session_part network_part;

/* Takes a socket from init, already checked to be of that kind, and hands it to the gateway. */
void network_add_listener(struct session *session, enum listener_kind kind, int fd);

#endif
