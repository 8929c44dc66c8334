/* TCP between the host's loopback and the sandbox's: published ports, and granted host ports. */
#ifndef SUPERVISOR_PORT_FORWARD_H
#define SUPERVISOR_PORT_FORWARD_H

#include "supervisor/supervisor.h"

#define PORT_FORWARD_CONNECTIONS_MAX 1024

struct port_forward;

/* Listens on the host at once, so that a port in use stops the launch. */
struct port_forward *port_forward_open(struct supervisor *supervisor, struct error *error);
/* Fails if one of those is the model's port, which is known only once the features are open. */
int port_forward_spare_model(const struct port_forward *ports, struct error *error);
/* Once the sandbox has ended: whether all that it sent has been passed on. */
bool port_forward_is_drained(const struct port_forward *ports);
void port_forward_free(struct port_forward *ports);

/* The host ports, each once. */
const struct strv *port_forward_host_ports(const struct port_forward *ports);
/* Each published port's `inside`, and its `address` and `port` on the host. The caller frees it. */
cJSON *port_forward_published(const struct port_forward *ports);
/* Whether a port of the sandbox is published, or stands for the host's. */
bool port_forward_takes_inside(const struct port_forward *ports, uint16_t port);

/*
 * Opens one more host port, as a control verb does: CONTROL_PENDING while init has yet to answer,
 * after which it is called again with `asked`.
 */
int port_forward_allow(struct port_forward *ports, uint16_t port, bool asked, struct error *error);

/* Publishes one more on the host's loopback. With `outside` 0, a free port is chosen. */
int port_forward_publish(struct port_forward *ports, uint16_t inside, uint16_t outside,
                         struct error *error);

/* All take a socket from init, and return false if it is not what was asked for. */
bool port_forward_add_host_port(struct port_forward *ports, int fd);
bool port_forward_listening(struct port_forward *ports, int failure, int fd);
bool port_forward_dialed(struct port_forward *ports, uint32_t id, int fd);

#endif
