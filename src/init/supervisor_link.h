/* Init's end of the one connection to the supervisor. Each of these exits when that is gone. */
#ifndef INIT_SUPERVISOR_LINK_H
#define INIT_SUPERVISOR_LINK_H

#include "init/init.h"

void supervisor_link_accept(struct init *init, const char *path);
/* Sends a copy of `fd`, unless it is -1. */
void supervisor_link_send(const struct init *init, enum wire_type type, const struct buf *payload,
                          int fd);
/* Waits for a message, whose descriptor is the caller's. */
void supervisor_link_receive(struct init *init, struct channel_message *message);
/* The first message of the supervisor's own, to which a sidecar may have had to lead us. */
void supervisor_link_receive_setup(struct init *init, struct channel_message *message);
/* Reads once, without waiting; channel_next() then takes what came. */
void supervisor_link_fill(struct init *init);

#endif
