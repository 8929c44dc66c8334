/* The Engine API's calls on a container. */
#ifndef ENGINE_CONTAINER_H
#define ENGINE_CONTAINER_H

#include "engine/engine.h"
#include "engine/spec.h"

/* Returns the id, for the caller to free. ENOENT is a missing image. */
char *container_create(struct engine *engine, const struct spec *spec, struct strv *warnings,
                       struct error *error);
/* `action` is start, pause, unpause or kill. */
int container_act(struct engine *engine, const char *id, const char *action, struct error *error);
int container_resize(struct engine *engine, const char *id, unsigned rows, unsigned columns,
                     struct error *error);
/* Kills it first. One that is gone already is no error. */
int container_remove(struct engine *engine, const char *id, struct error *error);
/* Appends the ids of the containers that have a label, given as NAME=VALUE. */
int container_find(struct engine *engine, const char *label, struct strv *ids, struct error *error);

/* Both return a non-blocking socket for the caller to close. */
int container_attach(const struct engine *engine, const char *id, bool with_stdin,
                     struct error *error);
/* The socket ends when the container has ended (and, unless kept or on Podman, is gone). */
int container_watch(const struct engine *engine, const char *id, bool kept, struct error *error);
/* The exit status in all that the watch gave, or -1 if the engine hung up without one. */
int container_status(const char *watched);

#endif
