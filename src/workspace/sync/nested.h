/* What a `.git` or a HEAD makes of the folder that it is in. */
#ifndef WORKSPACE_SYNC_NESTED_H
#define WORKSPACE_SYNC_NESTED_H

#include "workspace/sync/state.h"

/* Whether a name's coming or going can change the answer. */
bool nested_is_telling(const char *name);
/*
 * For a folder that has just been listed. Pairs a repository of the user's, and sets the flags
 * NODE_REPOSITORY, NODE_CHECKOUT and NODE_BARE. True for one more worktree of the user's.
 */
bool nested_is_foreign(struct sync *sync, struct node *folder, const char *path);
/* Whether a `.git` is that of a pair. */
bool nested_is_twin(const struct node *dot_git);
/* Why any other is held. */
enum hold nested_hold(const struct sync *sync, const char *path);

#endif
