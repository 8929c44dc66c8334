/* What some files of a tree were at one time: enough to notice a change, and to undo it. */
#ifndef WORKSPACE_SNAPSHOT_H
#define WORKSPACE_SNAPSHOT_H

#include "base/buf.h"
#include "base/json.h"
#include "workspace/tree.h"

#define ITEM_SIZE_MAX ((size_t)1 << 20)
#define AUTO_ITEM __attribute__((cleanup(item_free)))
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_free)))

/* Tells one file from another that took its name or its inode number. Zero stands for none. */
struct file_id {
    uint64_t inode;
    int64_t born_at;
};

struct item {
    char *path;
    mode_t mode;
    struct file_id id;
    int64_t changed_at;       /* the inode's change time in nanoseconds, which cannot be forged */
    struct buf data;          /* a file's contents or a link's target... */
    bool whole;               /* ...unless they were too large, or it has none */
    struct file_id pinned_in; /* its folder, for as long as a read-only mount holds it there */
};

/* Start from {0}. */
struct snapshot {
    struct item **items; /* in the order of their coming */
    size_t count;
    size_t capacity;
    void *by_path; /* a tsearch tree, which owns them */
};

/* False if there is nothing at `path`. Contents over `size_max` are left out; 0 leaves all out. */
bool item_read(struct item *item, const struct tree *tree, const char *path, size_t size_max);
/* Whether both have the same kind, contents and right to run. Either may be NULL. */
bool item_same(const struct item *left, const struct item *right);
/* Puts a whole file or link at its path, in one step. Returns 0, or -1 with errno set. */
int item_write(const struct item *item, const struct tree *tree);
void item_free(struct item *item);
bool file_id_equal(struct file_id left, struct file_id right);
int64_t item_change_time(const struct stat *status);
int64_t item_time_now(void);

struct item *snapshot_find(const struct snapshot *snapshot, const char *path);
/* Stores a copy, in place of any item of that path. */
void snapshot_put(struct snapshot *snapshot, const struct item *item);
void snapshot_free(struct snapshot *snapshot);

cJSON *snapshot_to_json(const struct snapshot *snapshot);
void snapshot_from_json(struct snapshot *snapshot, const cJSON *array);

#endif
