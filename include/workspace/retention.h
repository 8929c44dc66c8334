/* Bounds the histories and private copies of all projects. */
#ifndef WORKSPACE_RETENTION_H
#define WORKSPACE_RETENTION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"

struct retention {
    int64_t age_max; /* seconds */
    int64_t size_max;
};

/* Prints what it removes, and what it keeps for the work in it. Returns whether nothing failed. */
bool retention_prune(const struct retention *retention, bool dry_run);
/* Appends the folder of each project that has a history. */
void retention_list_projects(struct strv *roots);

#endif
