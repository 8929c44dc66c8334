/* The sandbox's DNS server. It asks no other: an allowed name gets a stand-in, any other none. */
#ifndef GATEWAY_RESOLVER_H
#define GATEWAY_RESOLVER_H

#include "gateway/client.h"

/* Answers the datagrams that wait on a socket. */
void resolver_answer_datagrams(struct gateway *gateway, int fd);
/* Serves DNS over TCP. */
void resolver_serve(struct client *client);

#endif
