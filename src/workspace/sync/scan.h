/* Looks at both sides, decides what they share, and marks what differs from its base as pending. */
#ifndef WORKSPACE_SYNC_SCAN_H
#define WORKSPACE_SYNC_SCAN_H

#include "workspace/sync/state.h"

/* Looks at each node that is marked dirty, and at all below it. */
void scan_dirty(struct sync *sync);
/* The first scan of a sync. */
void scan_everything(struct sync *sync);
/* At launch the sandbox's folders are watched last, so as not to hear of our own writes. */
void scan_watch_sandbox(struct sync *sync);
/* For the archive's `on_remove`. */
void scan_unwatch(struct node *node);

#endif
