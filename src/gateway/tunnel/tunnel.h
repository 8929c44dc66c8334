/* A connection to an `allow` host: once its name is checked, the kernel moves the bytes. */
#ifndef GATEWAY_TUNNEL_TUNNEL_H
#define GATEWAY_TUNNEL_TUNNEL_H

#include "gateway/core/client.h"

/* Closes the client in the end. */
void tunnel_serve(struct gateway_client *client);

#endif
