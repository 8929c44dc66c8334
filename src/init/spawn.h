/* Starts the command and each shell, every one under the filter before its first exec. */
#ifndef INIT_SPAWN_H
#define INIT_SPAWN_H

#include "base/error.h"
#include "init/init.h"

int spawn_command(struct init *init, const char *const *argv, struct error *error);
/* Takes the socket of a `shell` command, which is told of any failure. */
void spawn_shell(struct init *init, int client);

#endif
