/* The Engine API's calls on an image. */
#ifndef ENGINE_IMAGE_H
#define ENGINE_IMAGE_H

#include "engine/engine.h"

struct image_build {
    const char *tag;
    struct buf context; /* from image_context_add() */
    cJSON *arguments;   /* {"NAME": "value"} */
    bool fresh;         /* use no cached layer */
};

/* The caller frees the description. ENOENT is a missing image. */
cJSON *image_inspect(struct engine *engine, const char *name, struct error *error);
/* Whether a description is of a platform such as "linux/arm64/v8". Any suits NULL. */
bool image_suits(const cJSON *image, const char *platform);
/* Pulls with no login, and shows the progress on stderr. `platform` may be NULL. */
int image_pull(struct engine *engine, const char *name, const char *platform, bool quiet,
               struct error *error);

/* Appends a file to a build's context, a tar archive. */
int image_context_add(struct buf *context, const char *name, const void *bytes, size_t count,
                      struct error *error);
/* Shows the builder's progress on stderr. Steps run on the host's network. */
int image_build(struct engine *engine, struct image_build *build, struct error *error);

#endif
