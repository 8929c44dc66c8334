/*
 * Which image the settings come to, and how to make it. An image with a base, packages or a
 * Dockerfile of the user's is tagged by a hash of those, so it is built once.
 */
#ifndef SANDBOX_IMAGE_PLAN_H
#define SANDBOX_IMAGE_PLAN_H

#include "config/config.h"
#include "engine/engine.h"

#define IMAGE_DEFAULT "claude-sandbox"

struct image_order {
    bool rebuild;               /* even what exists */
    bool fresh;                 /* with no cached layer */
    const char *claude_version; /* for this build alone, or NULL */
};

/* The caller frees it. */
char *image_plan_name(const struct config *config, struct error *error);
int image_plan_build(struct engine *engine, const struct config *config,
                     const struct image_order *order, struct error *error);

#endif
