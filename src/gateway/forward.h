/* Sends a request that passed on to its host, and the host's reply back. */
#ifndef GATEWAY_FORWARD_H
#define GATEWAY_FORWARD_H

#include "gateway/exchange.h"

/* `secret` is "" for none. */
void forward_start(struct exchange *exchange, const char *secret);
void forward_stop(struct exchange *exchange);
/* Gives the supervisor the host's status, and so much of its reply, with the secret masked. */
void forward_tell_reply(struct exchange *exchange, enum gateway_message type, size_t most);

#endif
