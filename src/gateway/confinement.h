/*
 * Confines the gateway, which parses hostile bytes for a user who can reach the engine. It starts
 * with none of the user's environment. Without Landlock, it can read whatever that user can.
 */
#ifndef GATEWAY_CONFINEMENT_H
#define GATEWAY_CONFINEMENT_H

#include "base/error.h"

/*
 * From here on the process has no capability, runs no program, connects to no Unix socket, and
 * writes only nameless files. With Landlock, it also reads only what resolving a name takes.
 */
int confinement_enter(const char *spool_folder, struct error *error);

#endif
