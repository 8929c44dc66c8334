/* What git would make of a git folder that the sandbox may have written. */
#ifndef WORKSPACE_GIT_FOLDER_H
#define WORKSPACE_GIT_FOLDER_H

#include "workspace/snapshot.h"

/* The size of the object names in its index. `usual` is for a config that leads out of the tree. */
size_t git_folder_hash_size(const struct tree *tree, const char *git_dir, size_t usual);
/* Whether git is sure to take it for a git folder. */
bool git_folder_is_sound(const struct tree *tree, const char *git_dir);
/* Appends the values of core.worktree that a config file (or NULL) spells as git writes them. */
void git_folder_list_claims(const struct item *config, struct strv *claims);

#endif
