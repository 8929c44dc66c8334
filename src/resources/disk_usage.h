/* Adds up the disk space under some folders, on a thread, so that the loop never waits for it. */
#ifndef RESOURCES_DISK_USAGE_H
#define RESOURCES_DISK_USAGE_H

#include <time.h>

#include "base/strv.h"
#include "base/units.h"

#define WALK_DEPTH_MAX 128

/* Bytes. A file with several names counts once. */
struct walk_totals {
    int64_t untouched; /* since the given time */
    int64_t changed;   /* also new files, where the filesystem keeps no birth times */
    int64_t born;
    bool blind; /* a folder that changed since could not be read */
};

struct walk;

/* NULL if no thread can start. `roots` must outlive the walk. Follows no link below them. */
struct walk *walk_start(const struct strv *roots, struct timespec since);
/* True once the totals are in. */
bool walk_result(const struct walk *walk, struct walk_totals *totals);
/* Readable once the totals are in. */
int walk_descriptor(const struct walk *walk);
/* Stops it first, if need be. */
void walk_free(struct walk *walk);

#endif
