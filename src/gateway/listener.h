/* The sockets that init opened inside the sandbox, and who serves what arrives on them. */
#ifndef GATEWAY_LISTENER_H
#define GATEWAY_LISTENER_H

#include "gateway/core/gateway.h"
#include "protocol/init.h"

/* Takes the socket. */
void listener_add(struct gateway *gateway, enum listener_kind kind, int fd);

#endif
