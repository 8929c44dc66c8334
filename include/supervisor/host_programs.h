/* Keeps the programs that we run on the host from being ones that the sandbox can write. */
#ifndef SUPERVISOR_HOST_PROGRAMS_H
#define SUPERVISOR_HOST_PROGRAMS_H

#include "supervisor/launch.h"

/* Takes such folders off our PATH, and refuses a command setting that names a file in one. */
int host_programs_secure(const struct launch *launch, struct error *error);
/* Appends the folders that this launch lets a sandbox write to. */
void host_programs_list_writable(const struct launch *launch, struct strv *folders);

#endif
