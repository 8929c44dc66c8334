/* What one end knows of every path: a tree that follows its folder, and a log that outlasts it. */
#ifndef MIRROR_INVENTORY_H
#define MIRROR_INVENTORY_H

#include <stdatomic.h>

#include "mirror/version.h"
#include "mirror/watch.h"

/*
 * Past either of the first two caps, the far end treats its largest folder as unreadable until the
 * next start, and our end stops. A folder that holds a path deeper than the third, or of PATH_MAX
 * bytes, is unreadable too. Nothing in such a folder crosses, and each side keeps what it has.
 */
enum {
    INVENTORY_ITEMS_MAX = 2000000,
    INVENTORY_PATH_BYTES_MAX = 256 << 20, /* of all paths together */
    INVENTORY_DEPTH_MAX = 256,
    /* Without inotify's watches, a folder is gone through this often. */
    INVENTORY_RESCAN_MS = 2000,
};

enum mirror_way {
    WAY_NONE,
    WAY_OUT,
    WAY_IN,
};

/* The part of an item that is logged. */
struct item_state {
    struct stamp stamp;          /* at which `mine` was taken */
    struct file_version mine;    /* what this end has */
    struct file_version far;     /* what our end has been told that the far end has */
    struct file_version base;    /* what both last had */
    struct file_version pending; /* what may have crossed since */
    uint64_t receipt;            /* the number of the last transfer outward */
    uint8_t pending_way;
    uint8_t is_racy; /* a write in the same tick of the clock would have left `stamp` as it is */
    uint8_t is_open; /* the far end lists and watches this folder */
};

struct item {
    char *path;
    const char *name;
    struct file_inventory *inventory;
    struct item *parent, *children, *next;
    void *by_name; /* the children as a tsearch tree, which no choice of names can slow */
    struct item_state state;
    struct file_transfer *transfer; /* of it, under way */

    int watch_id;
    bool is_listed;
    bool is_too_deep; /* for some name in it, so it counts as a folder that cannot be read */
    bool is_stale;    /* it needs a look */
    bool has_stale;   /* something in it does */
    bool is_due;      /* it, or something in it, may differ from what the other end knows */

    /* The far end's. */
    bool is_shed;   /* it holds too much, so it counts as unreadable until the next start */
    bool must_tell; /* even if it is as before */
    uint64_t receipt_commits; /* how many commits came before its receipt */

    /* Our end's plans. */
    bool is_owed; /* a flush waits for it */
    uint8_t misses;
    uint64_t seen;       /* the inventory's tick at its last change */
    uint64_t first_seen; /* and at the first that has yet to cross */
    int64_t due_ms;
    int64_t settles_ms; /* when the far side's will count as finished */
    int64_t retry_ms;
};

/* Start from {0}, set the first five, and call inventory_open(). */
struct file_inventory {
    struct replica replica;
    const char *only;
    /* Our end is also asked of a file, whether it may be sent. */
    bool (*enters)(void *context, const struct item *folder);
    void *context;
    bool is_far;

    struct item top;
    size_t count, path_bytes;
    bool is_full; /* a name has found no room */
    struct watch *watch;
    uint64_t tick;
    atomic_bool is_stopped;
    struct error failure;

    uint64_t pairing; /* a random number that both ends' logs have, if they belong together */
    int log_folder, log;
    char *log_name;
    size_t log_size;
    struct buf unwritten;
};

void inventory_open(struct file_inventory *inventory);
void inventory_close(struct file_inventory *inventory);
/* Where to write why the end stops. Only the first cause is kept. */
struct error *inventory_stop(struct file_inventory *inventory);
void inventory_stop_as_full(struct file_inventory *inventory);

/* NULL for a path that is not plain, is unknown and not to be made, or is past a cap. */
struct item *inventory_find(struct file_inventory *inventory, const char *path, bool make);
struct item *item_child(struct item *folder, const char *name, bool make);
/* The packed-refs that has a branch's value while its own file is missing; NULL for any other. */
struct item *item_packed_refs(const struct item *branch, bool make);
/* Whether the path of that name would be within the caps on depth and length. */
bool item_can_hold(const struct item *folder, const char *name);
void item_mark_due(struct item *item);
void item_mark_stale(struct item *item);
/* Calls `visit` for all that is in a folder, at any depth, and for a folder before its contents. */
void item_each(struct item *folder, void (*visit)(struct item *item));
/* Frees the children of which nothing is left to know, and says whether any other is due. */
bool item_prune(struct item *folder);
/* Stands for all that the far end has told, so that a warm start need not hear it again. */
uint64_t inventory_digest(const struct file_inventory *inventory);

#endif
