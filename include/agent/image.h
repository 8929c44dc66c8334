/*
 * Which image the settings come to, and how to make it. An image with a base, packages or a
 * Dockerfile of the user's is tagged by a hash of those, so it is built once.
 */
#ifndef AGENT_IMAGE_H
#define AGENT_IMAGE_H

#include "config/config.h"
#include "engine/build_context.h"
#include "engine/engine.h"

#define IMAGE_DEFAULT "claude-sandbox"
/* The script with which it starts, as do the images that are built on it. */
#define IMAGE_ENTRYPOINT "/usr/local/bin/entrypoint.sh"

struct agent_image_options {
    bool rebuild;               /* even what exists */
    bool fresh;                 /* with no cached layer */
    const char *claude_version; /* for this build alone, or NULL */
};

/* The version of Claude Code that our Dockerfile pins, for the caller to free. */
char *agent_image_claude_version(void);
/* Whether the engine's description (or NULL) is of our image, or of one that is built on it. */
bool agent_image_is_ours(const cJSON *image);
/* Sets the usual proxy variables from the settings, and EXTRA_CA to the PEM text to trust. */
int agent_image_add_network(cJSON *variables, const struct config *config, struct error *error);
/* Whether the settings come to our own image, so that image.packages can add to it. */
bool agent_image_takes_packages(const struct config *config);
/*
 * Whether `image`, the engine's description of `name`, is our default image as an earlier release
 * built it. Our other images have the revision in their tag's hash.
 */
bool agent_image_is_outdated(const struct config *config, const char *name, const cJSON *image);
/* The caller frees it. */
char *agent_image_name(const struct config *config, struct error *error);
int agent_image_build(struct engine *engine, const struct config *config,
                      const struct agent_image_options *order, struct error *error);

struct agent_folder_build {
    const char *tag;
    struct build_folder folder;
    const cJSON *arguments; /* {"NAME": "value"}, or NULL */
    const char *target;     /* a stage, or NULL for the last */
    bool fresh;             /* with no cached layer */
};

/*
 * Builds any Dockerfile, even if the tag exists: with BuildKit where Docker's client has it, and
 * through network.proxy. The steps get nothing of the user's environment, ssh agent or secrets.
 *
 * This and agent_image_build() run `docker` and `tar` from PATH, so call them from a launch's
 * `provide_image`, by when PATH holds no folder that the sandbox can write.
 */
int agent_image_build_folder(struct engine *engine, const struct config *config,
                             const struct agent_folder_build *order, struct error *error);

#endif
