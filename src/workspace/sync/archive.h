/*
 * What the two sides last had in common, as a tree with a node for each path; Unison calls this the
 * archive. On disk it is a log, so that a kill loses no more than the step that was under way.
 */
#ifndef WORKSPACE_SYNC_ARCHIVE_H
#define WORKSPACE_SYNC_ARCHIVE_H

#include "workspace/sync/reconcile.h"

#define ARCHIVE_FILE "archive" /* in the copy's folder */
#define ARCHIVE_NODES_MAX 2000000
#define ARCHIVE_DEPTH_MAX 256

enum node_flag {
    /* Each of these two is a mark on a node, and the next bit one on all its ancestors. */
    NODE_DIRTY = 1 << 0, /* to be looked at */
    NODE_DIRTY_BELOW = 1 << 1,
    NODE_PENDING = 1 << 2, /* it differs from its base */
    NODE_PENDING_BELOW = 1 << 3,

    NODE_DIVERGED = 1 << 4,   /* the sandbox has something other than its base says */
    NODE_DELETED = 1 << 5,    /* inside, and that has not crossed */
    NODE_DISCARDED = 1 << 6,  /* `undo` dropped its hold */
    NODE_OVERLAY = 1 << 7,    /* a folder whose files the sandbox sees without having them */
    NODE_REPOSITORY = 1 << 8, /* a folder with a `.git` of the user's, and a twin of that inside */
    NODE_CHECKOUT = 1 << 9,   /* a worktree or submodule that only the sandbox has */
    NODE_BARE = 1 << 10,      /* a bare repository that only the sandbox has */
    NODE_LISTED = 1 << 11, /* the user's side has given this very name, in a listing or as news */
};

struct node {
    struct stamp base[SIDE_COUNT];
    struct node *parent;
    struct node *children;
    struct node *sibling;
    struct node *previous;
    struct node *chain; /* in the table of all nodes */
    struct folder_watch *watch;
    uint64_t held[SIDE_COUNT]; /* stamp_identity() of each side when the hold was recorded */
    uint32_t slot;             /* its place in the listing that is under way */
    uint16_t flags;
    uint8_t sharing; /* an enum sharing */
    uint8_t hold;    /* an enum hold */
    uint8_t heat;    /* how many times in a row it has crossed soon after the last */
    uint8_t saved;   /* what the log has of its flags and sharing */
    char name[];
};

/* Start from {0}. */
struct archive {
    struct node *root;
    struct node **table;
    size_t table_size;
    size_t count;
    uint64_t seed;
    void (*on_remove)(struct node *node); /* may be NULL */

    char *path;
    int fd;
    struct buf unwritten;
    size_t records; /* in the log */
};

void archive_init(struct archive *archive);
void archive_free(struct archive *archive);

/* With `add`, these make what is missing, and return NULL only past the cap. */
struct node *archive_child(struct archive *archive, struct node *parent, const char *name,
                           bool add);
struct node *archive_find(struct archive *archive, const char *path, bool add);
/* Frees a node and all below it. See archive_forget(). */
void archive_remove(struct archive *archive, struct node *node);

/* The caller frees it. */
char *node_path(const struct node *node);
/* Sets NODE_DIRTY or NODE_PENDING. */
void node_mark(struct node *node, enum node_flag mark);
/* Whether a folder above has the flag. */
bool node_is_below(const struct node *node, enum node_flag flag);
bool node_has_base(const struct node *node);
/*
 * A folder that outlived its deletion on the other side, for what was in it then, and is empty now.
 * It counts as new, though neither side differs from its base.
 */
bool node_is_left_over(const struct node *node);
/*
 * Whether what a lookup finds at this path on the user's side really has this name. A filesystem
 * that folds case or has short names would answer to SECRETS~1 with a file that is hidden.
 */
bool node_is_users_name(const struct node *node);
/* These two walk the tree below `top`, and that too: folders first, and folders last. */
struct node *node_next(const struct node *node, const struct node *top);
struct node *node_next_upwards(const struct node *node, struct node *top); /* NULL starts */

#endif
