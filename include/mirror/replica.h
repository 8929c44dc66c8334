/*
 * One side of a sync: a folder that somebody else changes while we work in it. Paths are relative
 * to its top, which is "". No call follows a link, waits on a FIFO or leaves the folder, and no
 * failure to look is taken for "nothing there". All that the sync does to the sandbox's side goes
 * through these few calls.
 *
 * Unless they say otherwise, they return 0, or -1 with errno set.
 */
#ifndef MIRROR_REPLICA_H
#define MIRROR_REPLICA_H

#include <sys/stat.h>

#include "base/file.h"

#define AUTO_REPLICA __attribute__((cleanup(replica_close)))

#define STAMP_SECOND ((int64_t)1000000000)
#define STAMP_TIME_MIN (-(INT64_MAX / STAMP_SECOND - 1) * STAMP_SECOND)

/* What stat says of an entry: enough to notice any change. Times are in nanoseconds. */
struct stamp {
    uint64_t inode;
    int64_t size;
    int64_t mtime;
    int64_t ctime;
    mode_t mode; /* 0 if there is no entry */
};

/* What to put at a path. With a `mode` of 0 it is nothing; a folder has only a mode. */
struct content {
    mode_t mode;
    int64_t mtime;     /* 0: now, unless `is_dated` */
    const char *bytes; /* a link's target, or a file's bytes... */
    size_t length;
    int fd; /* ...or if that is NULL, a file to copy from its start */
    bool is_dated;
    bool is_unnamed; /* `fd` is from O_TMPFILE, and may itself become the file */
};

/* For whoever watches the same files, and must tell a mirror's doing from others'. */
struct replica_observer {
    /*
     * `reader` is a descriptor that is about to be read, in whose place a copy may be put; or -1 if
     * the path is about to change.
     */
    void (*before_access)(void *context, int top, const char *path, int reader);
    /* Those accesses are over. */
    void (*after_turn)(void *context);
    void *context;
};

/* Start from {0}. Not for two threads at once. */
struct replica {
    char *path;
    int top;
    struct file_owner owner; /* of what it makes */
    bool is_ours;            /* so that what its writer made unreadable may be made readable */
    const struct replica_observer *observer; /* or NULL */
};

int replica_open(struct replica *replica, const char *path, struct file_owner owner,
                 struct error *error);
void replica_close(struct replica *replica);

/* Folders are alike if their modes are; they change with every name in them. */
bool stamp_equal(const struct stamp *left, const struct stamp *right);
/* A hash of what a rename or a new link leaves as it is. Never 0. */
uint64_t stamp_identity(const struct stamp *stamp);
struct stamp stamp_of(const struct stat *status);
/* The present, on the clock of stamps. */
int64_t stamp_now(void);

/* A path that leads through a file or a link has no entry. */
int replica_stat(const struct replica *replica, const char *path, struct stamp *stamp);
typedef void replica_visitor(void *context, const char *name, const struct stamp *stamp);
/* Calls `visit` for each entry of a folder, in no order. ENOENT if it is no folder. */
int replica_list(const struct replica *replica, const char *path, replica_visitor *visit,
                 void *context);
/* Returns a descriptor, for reading. EINVAL for anything but a regular file. */
int replica_open_file(const struct replica *replica, const char *path, struct stamp *stamp);
int replica_open_folder(const struct replica *replica, const char *path);
/* O_PATH, of an entry of any type. */
int replica_open_handle(const struct replica *replica, const char *path);
/* Appends a file's bytes or a link's target. `stamp` may be NULL. EFBIG past the buffer's cap. */
int replica_read(const struct replica *replica, const char *path, struct buf *out,
                 struct stamp *stamp);
/* Opens a file or link as content. A link's target lies in `storage`; the caller closes `fd`. */
int replica_content(const struct replica *replica, const char *path, struct content *content,
                    struct buf *storage, struct stamp *stamp);
/* Whether two files or links have the same bytes, each as its stamp says unless that is NULL. */
bool replica_same_bytes(const struct replica *left, const char *left_path,
                        const struct stamp *left_stamp, const struct replica *right,
                        const char *right_path, const struct stamp *right_stamp);

/*
 * Replaces what is at `path` in one step, and makes missing folders above it. It is a
 * compare-and-swap: unless `expected` is NULL, the entry must still be as that says (but for its
 * ctime, which a new hard link changes), or the call fails with ESTALE and leaves it. A folder is
 * replaced only if it is empty (ENOTEMPTY). `written` may be NULL.
 */
int replica_put(const struct replica *replica, const char *path, const struct content *content,
                const struct stamp *expected, struct stamp *written);
/* The same for a file that must keep its inode. A reader can see it half written. */
int replica_rewrite(const struct replica *replica, const char *path, const struct content *content,
                    const struct stamp *expected, struct stamp *written);
/* replica_put() of a new file in a folder that nobody else is using, at half the cost. */
int replica_create(const struct replica *replica, const char *path, const struct content *content,
                   struct stamp *written);
/* Gives a file another mtime, if it is as `stamp` says, and brings that up to date. */
int replica_touch(const struct replica *replica, const char *path, int64_t mtime,
                  struct stamp *stamp);
/* replica_put() of a plain file, whatever was there. */
int replica_write(const struct replica *replica, const char *path, const struct buf *bytes);
int replica_make_folder(const struct replica *replica, const char *path);
/* What an overlay takes for "deleted", in its upper layer. */
int replica_whiteout(const struct replica *replica, const char *path);
/* With all that is in it. A missing one is fine. */
int replica_remove(const struct replica *replica, const char *path);

/* Whether two open files of this size have the same bytes. */
bool replica_same_files(int left, int right, off_t size);
/* Copies a whole file, by reflink where the filesystem has them. */
int replica_copy_bytes(int from, int to);

#endif
