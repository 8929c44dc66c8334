/*
 * Turns Compose files into services. Compose's own `config` command reads them, confined so that it
 * sees no variable and no file that the sandbox could not read itself, and has no network.
 */
#ifndef COMPOSE_COMPOSE_H
#define COMPOSE_COMPOSE_H

#include "config/config.h"
#include "session/project.h"

#define AUTO_COMPOSE_RESULT __attribute__((cleanup(compose_result_free)))

struct compose_request {
    const struct project *project;
    const struct strv *files; /* absolute, and in the repository; later ones override */
    const char *app;          /* the service that the sandbox stands for, or NULL */
    const struct strv *only;  /* start just these and what they depend on; NULL or empty: all */
};

/* Start from {0}. Unset text is NULL, and paths on the host are absolute. */
struct compose_result {
    cJSON *sources; /* {"path": "SHA-256"}, of the very bytes that Compose read, for trust */

    /* The rest is of the request's `app`, whose other keys are ignored and never refused. */
    char *image;
    char *context; /* of its `build`, in the repository; NULL if it has none */
    char *dockerfile;
    char *target;
    struct strv build_args; /* NAME=VALUE, as is the next */
    struct strv env;
    char *user;
    struct strv ignored; /* those of its keys that would open the sandbox, such as privileged */
    cJSON *model;        /* all of it, as Compose printed it... */
    char *model_root;    /* ...with this path for the repository's */
};

/*
 * Adds to config->services, where a service of the same name stays as it is. What was left out goes
 * to config->compose_notes, which the start-up summary shows. A change that the sandbox makes to
 * one of the `sources` is held, by way of workspace.protect.
 */
int compose_load(struct config *config, const struct compose_request *request,
                 struct compose_result *result, struct error *error);
void compose_result_free(struct compose_result *result);
/* Adds exactly this path, from the repository's top, to workspace.protect. */
void compose_protect(struct config *config, const char *path);

#endif
