/* The Engine API's calls on a volume. */
#ifndef ENGINE_VOLUME_H
#define ENGINE_VOLUME_H

#include "engine/engine.h"

/* If the volume exists and only stands for a host's path, sets *folder; the caller frees it. */
int volume_host_folder(struct engine *engine, const char *name, char **folder, struct error *error);

#endif
