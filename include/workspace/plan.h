/* A workspace's mounts without a session, for `args`. */
#ifndef WORKSPACE_PLAN_H
#define WORKSPACE_PLAN_H

#include "config/config.h"
#include "engine/spec.h"
#include "session/project.h"

/* Adds mounts that share the user's folder in place, and changes nothing on disk. */
int workspace_plan(const struct project *project, const struct config *config, struct spec *spec,
                   struct error *error);

#endif
