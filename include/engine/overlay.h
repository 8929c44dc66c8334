/* Whether spec_mount_overlay() will work. If it does not, the container fails to start. */
#ifndef ENGINE_OVERLAY_H
#define ENGINE_OVERLAY_H

#include "engine/driver.h"

bool engine_can_overlay(const struct engine_facts *facts, const struct engine_driver *driver);
/* Whether the filesystem of this folder, which must exist, can be an upper layer. */
bool engine_overlay_fits(const char *upper);

#endif
