/* Keeps the programs that we run on the host from being ones that the sandbox can write. */
#ifndef SANDBOX_HOST_PROGRAMS_H
#define SANDBOX_HOST_PROGRAMS_H

#include "config/config.h"

/* Takes the workspace's folders off our PATH, and refuses a command setting that names a file in
 * it. */
int host_programs_secure(const struct config *config, const char *workspace, struct error *error);

#endif
