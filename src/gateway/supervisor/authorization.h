/* The supervisor's side of a request: the secret that it needs, or the push gate's consent. */
#ifndef GATEWAY_SUPERVISOR_AUTHORIZATION_H
#define GATEWAY_SUPERVISOR_AUTHORIZATION_H

#include "gateway/supervisor/state.h"

/* Answers one of the gateway's questions, now or later. False for a malformed one. */
bool authorization_take_message(struct gateway_state *gateway, struct channel_message *message);
/* Ends those that are still pending, as if their host had not answered. */
void authorization_close_all(struct gateway_state *gateway);

#endif
