/*
 * Whether a sandbox on an engine can be supervised directly. That takes an engine that mounts our
 * files, and containers whose sockets reach us and whose processes we can see.
 */
#ifndef ENGINE_LOCALITY_H
#define ENGINE_LOCALITY_H

#include "engine/engine.h"

/*
 * `info` is the reply to GET /info. Where the evidence is mixed this runs a container to find out,
 * and keeps the result in the state folder's `engines` until the machine restarts or the engine
 * changes. Returns 1, 0, or -1.
 */
int locality_is_direct(struct engine *engine, const cJSON *info, struct error *error);

#endif
