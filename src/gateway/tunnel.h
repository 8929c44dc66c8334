/* A connection to an `allow` host: once its name is checked, the kernel moves the bytes. */
#ifndef GATEWAY_TUNNEL_H
#define GATEWAY_TUNNEL_H

#include "gateway/client.h"

void tunnel_serve(struct client *client);

#endif
