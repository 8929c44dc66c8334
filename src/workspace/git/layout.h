/*
 * Where a work tree's git folders are. A sandbox may have written the files that say so, so a
 * folder outside the work tree counts only if it points back.
 */
#ifndef WORKSPACE_GIT_LAYOUT_H
#define WORKSPACE_GIT_LAYOUT_H

#include <stdbool.h>

#include "base/error.h"

#define INSIDE_WORKSPACE "/workspace"

/* The caller frees each member. */
struct git_layout {
    char *git_dir;
    char *common_dir;
    char *inside_root;    /* where the work tree must be for git's relative paths to hold */
    char *inside_git_dir; /* where `.git` leads from there */
};

/* Sets `inside_root` in any case. Returns -1 if there is a `.git` that cannot be followed. */
int git_layout_find(struct git_layout *layout, const char *root, struct error *error);

/* The path in a `.git` file, for the caller to free; NULL if it is no such file. */
char *git_layout_pointer(const char *text);

#endif
