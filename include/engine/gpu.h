/* Asking the engine for NVIDIA GPUs, in the way that it offers them. */
#ifndef ENGINE_GPU_H
#define ENGINE_GPU_H

#include "engine/driver.h"

#define GPU_REMOTE_ADVICE "the engine lists no GPU; if its machine has one, pass --gpus all"

bool gpu_on_host(void);
/* `wanted` is the setting `gpus`. Only "auto" may come to nothing without an error. */
int gpu_request(struct spec *spec, const char *wanted, const struct engine_facts *facts,
                const struct engine_driver *driver, struct error *error);

#endif
