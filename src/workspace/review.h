/* What is done to a workspace when its sandbox has ended, or at the next run after a crash. */
#ifndef WORKSPACE_REVIEW_H
#define WORKSPACE_REVIEW_H

#include "workspace/sweep.h"

/*
 * Makes the workspace safe to open, brings a clone's commits back, and fills in `summary`, a
 * `file`/`summary` event. The sweep must have a keeper. The walk stops after `entries_max`.
 * Returns false if the baseline must stay, for the next run to try again.
 */
bool review_run(struct sweep *sweep, size_t entries_max, cJSON *summary);

#endif
