/* The sockets that init opened inside the sandbox, and who serves what arrives on them. */
#ifndef GATEWAY_LISTENER_H
#define GATEWAY_LISTENER_H

#include "gateway/core/gateway.h"
#include "protocol/init.h"

/* From the payload of GATEWAY_LISTENER. Takes the socket. */
void listener_add(struct gateway *gateway, struct reader *payload, int fd);
/* Whether a connection waits to be accepted. */
bool listener_has_backlog(const struct gateway *gateway);

#endif
