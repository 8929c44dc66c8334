/*
 * Building an image. BuildKit needs a session in gRPC beside the Engine API, so Docker's own client
 * does that where it can. Elsewhere the engine's classic builder does the work, or Podman's.
 */
#ifndef ENGINE_BUILD_H
#define ENGINE_BUILD_H

#include "engine/build_context.h"
#include "engine/engine.h"

/* Docker's client would fill these arguments in from its own settings, passwords and all. */
extern const char *const build_proxy_variables[];

struct build {
    const char *tag;
    const struct build_context *context;
    const struct build_folder *folder; /* in place of a context */
    /* These two, each {"NAME": "value"} or NULL, are all that the steps get from outside. */
    const cJSON *network;   /* the user's proxies and authorities */
    const cJSON *arguments; /* which may be a repository's, and outrank those */
    const char *target;     /* a stage, or NULL for the last */
    bool fresh;             /* use no cached layer */
    bool classic;           /* it needs no BuildKit, and no login */
    bool offline;           /* its steps get no network; only with `classic` */
};

/* Shows a build_log on stderr. Steps have the host's network. EINVAL is a syntax error. */
int build_run(struct engine *engine, const struct build *build, struct error *error);

#endif
