/* The workspace's place in a session: its mounts, the guard on it, and the review at the end. */
#ifndef WORKSPACE_FEATURE_H
#define WORKSPACE_FEATURE_H

#include "session/session.h"

extern const struct session_part workspace_part;

/* Adds the mounts that the part's `open` would, and changes nothing on disk. */
int workspace_plan(const struct project *project, const struct config *config, struct spec *spec,
                   struct error *error);

#endif
