/* Comparing an engine's kernel with ours. */
#ifndef ENGINE_KERNEL_H
#define ENGINE_KERNEL_H

#include <stdbool.h>

/* Whether an engine's name for its kernel stands for this release, as uname(2) gives it. */
bool engine_names_kernel(const char *reported, const char *release);

#endif
