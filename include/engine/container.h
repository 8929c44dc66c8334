/* The Engine API's calls on a container. */
#ifndef ENGINE_CONTAINER_H
#define ENGINE_CONTAINER_H

#include "base/units.h"
#include "engine/async.h"
#include "engine/spec.h"

/* Returns the id, for the caller to free. ENOENT is a missing image. */
char *container_create(struct engine *engine, const struct spec *spec, struct strv *warnings,
                       struct error *error);
/* `action` is start, pause, unpause or kill. */
int container_act(struct engine *engine, const char *id, const char *action, struct error *error);
/* The same without waiting, for an engine that is attached to a loop. */
void container_act_async(const struct engine *engine, const char *id, const char *action,
                         engine_handler *handler, void *context);
/* What `docker inspect` shows of a name, an id or the start of one. The caller frees it. */
cJSON *container_inspect(struct engine *engine, const char *name, struct error *error);
/* As `docker stop`. Either of `seconds` and `signal` may be NULL, for the container's own. */
int container_stop(struct engine *engine, const char *id, const char *seconds, const char *signal,
                   struct error *error);
/* Gives it the spec's limits on memory, swap, CPUs and processes. */
int container_set_limits(struct engine *engine, const char *id, const struct spec *spec,
                         struct error *error);
/* Kills it first. One that is gone already is no error. */
int container_remove(struct engine *engine, const char *id, struct error *error);
/* The first request of that alone, so the handler may be told of ENOENT or EEXIST. */
void container_remove_async(const struct engine *engine, const char *id, engine_handler *handler,
                            void *context);
/* Those that have a label NAME[=VALUE], each with `Id` and `Labels`. The caller frees the array. */
int container_find(struct engine *engine, const char *label, cJSON **found, struct error *error);

/* Both return a non-blocking socket for the caller to close. */
int container_attach(const struct engine *engine, const char *id, bool with_stdin,
                     struct error *error);
/* The socket ends when the container has ended and, if the driver can tell, is gone or kept. */
int container_watch(const struct engine *engine, const char *id, bool kept, struct error *error);
/* The exit status in all that the watch gave, or -1 if the engine hung up without one. */
int container_status(const char *watched);

#endif
