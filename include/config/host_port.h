/* `localhost:PORT` as an `allow` rule, which means that port of the host's own loopback. */
#ifndef CONFIG_HOST_PORT_H
#define CONFIG_HOST_PORT_H

#include "config/config.h"

/* Fails if the settings leave no room for such a rule. */
int host_port_check(const struct config *config, uint16_t port, struct error *error);
/* If the text is one that they do leave room for, adds its port to network.host_ports. */
bool host_port_adopt_rule(struct config *config, const char *text);
/* Moves each of those there from network.allow. */
void host_port_adopt_rules(struct config *config);

#endif
