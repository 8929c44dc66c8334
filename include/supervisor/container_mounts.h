/* The user's own mounts, and which of them would open the sandbox. */
#ifndef SUPERVISOR_CONTAINER_MOUNTS_H
#define SUPERVISOR_CONTAINER_MOUNTS_H

#include "supervisor/launch.h"

#define PERMIT_HINT "; if you mean it, add \"%s\" to security.permit in your config"

/* Adds the mounts that the settings name. */
int container_mounts_add_configured(struct launch *launch, struct error *error);
/* Adds a mount of a host path, unless that would open the sandbox. */
int container_mounts_add_bind(struct launch *launch, const char *source, const char *target,
                              bool read_only, struct error *error);
/* Adds a volume, unnamed for NULL. One that stands for a host folder is checked as that folder. */
int container_mounts_add_volume(struct launch *launch, const char *name, const char *target,
                                bool read_only, struct error *error);

#endif
