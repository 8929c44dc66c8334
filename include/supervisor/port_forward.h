/* TCP between the host's loopback and the sandbox's: published ports, and granted host ports. */
#ifndef SUPERVISOR_PORT_FORWARD_H
#define SUPERVISOR_PORT_FORWARD_H

#include "session/session.h"

#define PORTS_CONNECTIONS_MAX 256

struct ports;

/* Listens on the host at once, so that a port in use stops the launch. */
struct ports *ports_open(struct session *session, struct error *error);
void ports_free(struct ports *ports);

/* The host ports, each once. */
const struct strv *ports_of_host(const struct ports *ports);
/* Whether a port of the sandbox is published, or stands for the host's. */
bool ports_take_inside(const struct ports *ports, uint16_t port);

/* Both take a socket from init, and return false if it is not what was asked for. */
bool ports_add_host_port(struct ports *ports, int fd);
bool ports_dialed(struct ports *ports, uint32_t id, int fd);

#endif
