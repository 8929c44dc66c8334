/*
 * The folders that a sandbox can write, as the host may touch them. Paths are absolute and
 * normalized; no function here follows a symbolic link or leaves the roots.
 */
#ifndef WORKSPACE_TREE_H
#define WORKSPACE_TREE_H

#include <dirent.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/strv.h"

#define AUTO_TREE __attribute__((cleanup(tree_close)))

struct tree_root {
    char *path;
    int fd;
};

/* Start from {0}. */
struct tree {
    struct tree_root roots[2]; /* the work tree, and a git folder outside it */
    size_t count;
    bool unlocks; /* give the owner back the access that a chmod took away */
};

/* NULL, or a path below an earlier root, adds nothing. */
int tree_add_root(struct tree *tree, const char *path, struct error *error);
void tree_close(struct tree *tree);
/* The root that holds `path`, or NULL. */
const struct tree_root *tree_root_of(const struct tree *tree, const char *path);

/* These return 0 (or a descriptor), or -1 with errno set. */
int tree_open(const struct tree *tree, const char *path, int flags);
int tree_stat(const struct tree *tree, const char *path, struct stat *status);
int tree_list(const struct tree *tree, const char *path, struct strv *names);
/* Opens a folder in order to change its entries. What is missing is made, for the root's owner. */
int tree_make_folder(const struct tree *tree, const char *path);
/* Under root, gives an entry of `folder` to the folder's owner. */
int tree_hand_over(int folder, const char *name);

/* A folder for readdir(), or NULL. The caller closes it. */
DIR *tree_open_stream(const struct tree *tree, const char *path);

bool tree_has(const struct tree *tree, const char *path);
bool tree_has_folder(const struct tree *tree, const char *path);

/*
 * Where `path` ends up when its links are followed, whether or not that exists; NULL if it leaves
 * the roots. The caller frees it. The links on the way are added to `links`, which may be NULL.
 */
char *tree_follow(const struct tree *tree, const char *path, struct strv *links);

#endif
