/*
 * Enforces --disk. Asking a filesystem for its free space costs next to nothing, so that is done
 * often, and decides when the folders are worth adding up.
 */
#ifndef RESOURCES_DISK_LIMIT_H
#define RESOURCES_DISK_LIMIT_H

#include "session/session.h"

struct disk_watch;

/* Measures from now on. The session must have a project. */
struct disk_watch *disk_watch_start(struct session *session);
/* The largest growth that was measured. */
int64_t disk_watch_peak(const struct disk_watch *watch);
void disk_watch_free(struct disk_watch *watch);

#endif
