/*
 * Decides on requests that get or revoke tokens. What the host gives in exchange for a token of the
 * user's is the user's too. A new sign-in could be anyone's, so unless nothing hostile can have
 * made it, the reply waits for the user's approval. The sandbox gets a reply unchanged, and only
 * once the ledger has its tokens.
 */
#ifndef GATEWAY_SUPERVISOR_TOKEN_EXCHANGE_H
#define GATEWAY_SUPERVISOR_TOKEN_EXCHANGE_H

#include "gateway/supervisor/state.h"
#include "session/authorization.h"
#include "session/control_verb.h"

void token_exchange_authorize(struct gateway_state *gateway, struct authorization *authorization);

/* The verbs of `approve` and `deny`. Each adds to what the push gate has replied. */
int token_exchange_status(void *gateway, struct control_call *call, struct error *error);
int token_exchange_waiting(void *gateway, struct control_call *call, struct error *error);
int token_exchange_describe(void *gateway, struct control_call *call, struct error *error);
int token_exchange_answer(void *gateway, struct control_call *call, struct error *error);

#endif
