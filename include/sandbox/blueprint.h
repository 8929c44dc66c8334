/* Turns settings into a container's spec. Nothing here changes the disk or the engine. */
#ifndef SANDBOX_BLUEPRINT_H
#define SANDBOX_BLUEPRINT_H

#include "sandbox/launch.h"

#define BLUEPRINT_PERMIT_HINT "; if you mean it, add \"%s\" to security.permit in your config"

/* Whether a sandbox can be enforced on this engine at all. */
int blueprint_check_engine(const struct engine_facts *facts, struct error *error);
/* What every sandbox gets. Set the spec's user first, since some capabilities depend on it. */
int blueprint_harden(struct launch *launch, struct error *error);
/* The whole spec for `run` and `args`, but for the workspace's own mounts. */
int blueprint_for_project(struct launch *launch, const struct strv *words, struct error *error);

/* Adds the mounts that the settings name. */
int blueprint_add_mounts(struct launch *launch, struct error *error);
/* Adds a mount of a host path, unless that would open the sandbox. */
int blueprint_bind(struct launch *launch, const char *source, const char *target, bool read_only,
                   struct error *error);
/* Adds a volume, unnamed for NULL. One that stands for a host folder is checked as that folder. */
int blueprint_volume(struct launch *launch, const char *name, const char *target, bool read_only,
                     struct error *error);
/* Whether a user such as "1000:1000" is root; NULL and "" are. */
bool blueprint_user_is_root(const char *user);

#endif
