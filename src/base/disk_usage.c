#include "base/disk_usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "base/thread.h"

enum {
    STAT_BLOCK_SIZE = 512,
};

struct disk_usage_walk {
    const struct strv *roots;
    struct timespec since;
    enum disk_usage_scope scope;
    pthread_t thread;
    int done;
    atomic_bool cancelled;
    atomic_bool finished; /* hands `totals` from the thread to its owner */
    struct disk_usage totals;
};

void disk_usage_add(struct disk_usage *sum, const struct disk_usage *part)
{
    sum->untouched += part->untouched;
    sum->changed += part->changed;
    sum->born += part->born;
    sum->blind |= part->blind;
}

static bool is_on_no_disk(int folder)
{
    struct statfs status;

    return fstatfs(folder, &status) == 0 &&
           (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC ||
            status.f_type == TMPFS_MAGIC);
}

static bool is_recent(const struct disk_usage_walk *walk, struct statx_timestamp time)
{
    return time.tv_sec != walk->since.tv_sec ? time.tv_sec > walk->since.tv_sec
                                             : time.tv_nsec >= walk->since.tv_nsec;
}

static void add_entry(struct disk_usage_walk *walk, const struct statx *status)
{
    const uint32_t names = S_ISDIR(status->stx_mode) || !status->stx_nlink ? 1 : status->stx_nlink;
    const int64_t size = (int64_t)(status->stx_blocks * STAT_BLOCK_SIZE / names);

    /* Unlike the modification time, these two can't be set from inside. */
    if ((status->stx_mask & STATX_BTIME) && is_recent(walk, status->stx_btime))
        walk->totals.born += size;
    else if (is_recent(walk, status->stx_ctime))
        walk->totals.changed += size;
    else
        walk->totals.untouched += size;
}

/* Returns whether all that is right in the folder could be seen. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by WALK_DEPTH_MAX */
static bool add_folder(struct disk_usage_walk *walk, int parent, const char *name, int depth)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (depth > 0 ? O_NOFOLLOW : 0);
    AUTO_CLOSE int folder = openat(parent, name, flags);

    if (walk->scope == USAGE_OF_DISKS && is_on_no_disk(folder))
        return true;
    DIR *stream = folder < 0 || depth == WALK_DEPTH_MAX ? NULL : fdopendir(folder);
    bool seen = true;

    if (!stream)
        return folder < 0 && (errno == ENOENT || errno == ENOTDIR);
    fd_take(&folder);
    for (const struct dirent *entry;
         errno = 0, !atomic_load(&walk->cancelled) && (entry = readdir(stream));) {
        struct statx status;
        if (text_in(entry->d_name, WORDS(".", "..")))
            continue;
        if (statx(dirfd(stream), entry->d_name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
                  STATX_TYPE | STATX_NLINK | STATX_BLOCKS | STATX_CTIME | STATX_BTIME,
                  &status) < 0) {
            seen = seen && errno == ENOENT;
            continue;
        }
        add_entry(walk, &status);
        if (S_ISDIR(status.stx_mode) &&
            !add_folder(walk, dirfd(stream), entry->d_name, depth + 1) &&
            (depth + 1 == WALK_DEPTH_MAX || is_recent(walk, status.stx_ctime)))
            walk->totals.blind = true;
    }
    seen = seen && errno == 0;
    closedir(stream);
    return seen;
}

static void *run_walk(void *context)
{
    struct disk_usage_walk *walk = context;

    STRV_FOREACH(root, walk->roots) {
        if (!add_folder(walk, AT_FDCWD, root, 0))
            walk->totals.blind = true;
    }
    atomic_store(&walk->finished, true);
    eventfd_write(walk->done, 1);
    return NULL;
}

struct disk_usage_walk *disk_usage_start(const struct strv *roots, struct timespec since,
                                         enum disk_usage_scope scope)
{
    struct disk_usage_walk *walk = xcalloc(1, sizeof *walk);

    walk->roots = roots;
    walk->since = since;
    walk->scope = scope;
    walk->done = eventfd(0, EFD_CLOEXEC);
    if (walk->done >= 0 && thread_start(&walk->thread, run_walk, walk) == 0)
        return walk;
    fd_close(&walk->done);
    free(walk);
    return NULL;
}

bool disk_usage_result(const struct disk_usage_walk *walk, struct disk_usage *totals)
{
    if (!atomic_load(&walk->finished))
        return false;
    *totals = walk->totals;
    return true;
}

int disk_usage_descriptor(const struct disk_usage_walk *walk)
{
    return walk->done;
}

void disk_usage_free(struct disk_usage_walk *walk)
{
    if (!walk)
        return;
    atomic_store(&walk->cancelled, true);
    pthread_join(walk->thread, NULL);
    fd_close(&walk->done);
    free(walk);
}
