/* Sockets on the sandbox's loopback, made for the supervisor, which cannot enter its namespace. */
#ifndef INIT_SOCKETS_H
#define INIT_SOCKETS_H

#include "base/error.h"
#include "init/init.h"

/* A new listener, or -1 with errno set. Addresses are in host byte order. */
int sockets_open(enum listener_kind kind, in_addr_t address, uint16_t port);
/* Sends the supervisor one. */
int sockets_listen(const struct init *init, enum listener_kind kind, in_addr_t address,
                   uint16_t port, struct error *error);
/* Sees to it that the gateway listens there, unless the sandbox itself does. */
void sockets_listen_on_fake_ip(struct init *init, in_addr_t address, uint16_t port);
/* A connection to that port on loopback, for the caller to close; or -1. */
int sockets_dial(uint16_t port);

#endif
