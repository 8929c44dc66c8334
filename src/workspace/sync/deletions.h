/*
 * The sandbox's deletions. A wipe is not one event but thousands, so they wait until they have
 * stopped coming, and are then judged together with those that crossed before.
 */
#ifndef WORKSPACE_SYNC_DELETIONS_H
#define WORKSPACE_SYNC_DELETIONS_H

#include "workspace/sync/state.h"

void deletions_add(struct sync *sync, struct node *node);
/* A file of the sandbox's has crossed, so its absence elsewhere is a rename. */
void deletions_note_arrival(struct sync *sync, const struct stamp *stamp);
/* Has those that are held judged again. */
void deletions_reopen(struct sync *sync);
/* Whether the deletion of an entry in the folder has neither crossed nor been held. */
bool deletions_wait_below(const struct node *folder);
/* Passes them on or holds them, if it is time. Returns whether it was. */
bool deletions_settle(struct sync *sync);
void deletions_free(struct deletions *deletions);

#endif
