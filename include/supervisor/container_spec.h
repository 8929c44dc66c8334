/* Turns settings into a container's spec. Nothing here changes the disk or the engine. */
#ifndef SUPERVISOR_CONTAINER_SPEC_H
#define SUPERVISOR_CONTAINER_SPEC_H

#include "supervisor/launch.h"

#define PERMIT_HINT "; if you mean it, add \"%s\" to security.permit in your config"

/* Whether a sandbox can be enforced on this engine at all. */
int container_spec_check_engine(const struct engine_facts *facts, struct error *error);
/* What every sandbox gets. Set the spec's user first, since some capabilities depend on it. */
int container_spec_harden(struct launch *launch, struct error *error);
/* The whole spec for `run` and `args`, but for the workspace's own mounts. */
int container_spec_for_project(struct launch *launch, const struct strv *words,
                               struct error *error);

/* Adds the mounts that the settings name. */
int container_mounts_add_configured(struct launch *launch, struct error *error);
/* Adds a mount of a host path, unless that would open the sandbox. */
int container_mounts_add_bind(struct launch *launch, const char *source, const char *target,
                              bool read_only, struct error *error);
/* Adds a volume, unnamed for NULL. One that stands for a host folder is checked as that folder. */
int container_mounts_add_volume(struct launch *launch, const char *name, const char *target,
                                bool read_only, struct error *error);
/* Whether a user such as "1000:1000" is root; NULL and "" are. */
bool container_spec_user_is_root(const char *user);

#endif
