/*
 * Handles `connect`. A raw address is reported and let through: it is the empty network that stops
 * it. A connection to a fake IP is led to the gateway.
 *
 * Were the gateway to listen on the port that was dialled, it could not share that port with a
 * server of the sandbox's on 0.0.0.0: whichever came second would be refused, and the server would
 * answer for the allowed host. So the gateway listens in one place. Init connects the caller's own
 * socket there, which keeps its options and its place in any epoll set, and writes the header that
 * says where it was bound for. The gateway trusts that header no more than a dialled address.
 */
#ifndef INIT_CONNECT_H
#define INIT_CONNECT_H

#include "init/call.h"
#include "init/init.h"

/* Returns the call's answer. */
int connect_handle(struct init *init, const struct observed_call *call);

#endif
