#include "workspace/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define CONTENT_EVENTS (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)
#define EVERY_NAME "/"

enum {
    INTEREST_BITS = 1 << 16,
    WAY_MAX = 16,
    READS_MAX = 256, /* in one go, so that a flood cannot hold the loop */
};

struct tally {
    char *path;
    int folder;
    bool unpinned;
    unsigned versions;     /* of the file, since its mount ended */
    unsigned lock_writers; /* of NAME.lock, which git renames to NAME */
};

struct watched_folder {
    char *path;
    int number;
};

struct watch {
    const struct tree *tree;
    int fd;
    bool changed;
    bool incomplete;
    bool lost_count;
    /* One bit for each hash of a folder and a name. A collision only costs a needless look. */
    uint8_t interests[INTEREST_BITS / 8];
    /* The way to the previous path, which the next one mostly shares. If a folder on it is
     * replaced, that is news, and watch_changed() forgets it. */
    struct watched_folder way[WAY_MAX];
    struct tally *tallies;
    size_t tally_count;
};

struct watch *watch_new(const struct tree *tree, struct error *error)
{
    const int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (fd < 0) {
        error_errno(error, "cannot watch the repository (raise fs.inotify.max_user_instances)");
        return NULL;
    }
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->tree = tree;
    watch->fd = fd;
    return watch;
}

static void forget_way(struct watch *watch)
{
    for (size_t depth = 0; depth < WAY_MAX; depth++)
        free(TAKE(watch->way[depth].path));
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->tally_count; i++)
        free(watch->tallies[i].path);
    free(watch->tallies);
    forget_way(watch);
    fd_close(&watch->fd);
    free(watch);
}

int watch_fd(const struct watch *watch)
{
    return watch->fd;
}

bool watch_is_incomplete(const struct watch *watch)
{
    return watch->incomplete;
}

static uint32_t interest_bit(int folder, const char *name)
{
    uint32_t hash = (uint32_t)folder * 2654435761U;

    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return (hash >> 8) % INTEREST_BITS;
}

static void add_interest(struct watch *watch, int folder, const char *name)
{
    const uint32_t bit = interest_bit(folder, name);

    watch->interests[bit / 8] |= (uint8_t)(1U << bit % 8);
}

static bool has_interest(const struct watch *watch, int folder, const char *name)
{
    const uint32_t bit = interest_bit(folder, name);

    return watch->interests[bit / 8] & (1U << bit % 8);
}

/* Returns the watch's number, or -1 if the path is not of that kind. */
static int add_watch(struct watch *watch, const char *path, mode_t kind, uint32_t events)
{
    AUTO_CLOSE int fd = tree_open(watch->tree, path, O_PATH);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || (status.st_mode & S_IFMT) != kind)
        return -1;
    AUTO_FREE char *handle = xasprintf("/proc/self/fd/%d", fd);
    const int number = inotify_add_watch(watch->fd, handle, events | IN_MASK_ADD);
    if (number < 0)
        watch->incomplete = true;
    return number;
}

static int watch_on_way(struct watch *watch, const char *folder, size_t depth)
{
    struct watched_folder *known = depth < WAY_MAX ? &watch->way[depth] : NULL;

    if (known && text_equal(known->path, folder))
        return known->number;
    const int number = add_watch(watch, folder, S_IFDIR, NAME_EVENTS);
    if (known && number >= 0) {
        alloc_replace(&known->path, folder);
        known->number = number;
    }
    return number;
}

void watch_path(struct watch *watch, const char *path)
{
    const struct tree_root *root = watch ? tree_root_of(watch->tree, path) : NULL;
    AUTO_STRV struct strv parts = {0};

    if (!root)
        return;
    AUTO_FREE char *reached = xstrdup(root->path);
    strv_split(&parts, path_below(path, root->path), "/");
    for (size_t depth = 0; depth < parts.count; depth++) {
        const char *part = parts.items[depth];
        AUTO_FREE char *folder = TAKE(reached);
        const int number = watch_on_way(watch, folder, depth);
        if (number < 0)
            return;
        add_interest(watch, number, part);
        reached = path_join(folder, part);
    }
    /* On the inode itself, which also sees a write through a hard link. */
    add_watch(watch, path, S_IFREG, CONTENT_EVENTS);
}

void watch_folder(struct watch *watch, const char *path)
{
    watch_path(watch, path);
    const int number = watch ? add_watch(watch, path, S_IFDIR, NAME_EVENTS) : -1;
    if (number >= 0)
        add_interest(watch, number, EVERY_NAME);
}

void watch_pinned(struct watch *watch, const char *path)
{
    if (!watch)
        return;
    AUTO_FREE char *folder = path_parent(path);
    watch->tallies = xreallocarray(watch->tallies, watch->tally_count + 1, sizeof *watch->tallies);
    watch->tallies[watch->tally_count++] = (struct tally){
        .path = xstrdup(path),
        .folder = add_watch(watch, folder, S_IFDIR, NAME_EVENTS | IN_CLOSE_WRITE),
    };
}

static void count_writers(struct tally *tally, const struct inotify_event *event)
{
    const char *suffix = text_after(event->name, path_name(tally->path));

    if (text_equal(suffix, "")) {
        if ((event->mask & IN_MOVED_TO) || ((event->mask & IN_CLOSE_WRITE) && tally->unpinned))
            tally->versions++;
        if (event->mask & NAME_EVENTS)
            tally->unpinned = true;
    } else if (text_equal(suffix, ".lock") && !tally->unpinned) {
        if (event->mask & IN_DELETE)
            tally->lock_writers = 0;
        else if (event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO))
            tally->lock_writers++;
    }
}

static void take_event(struct watch *watch, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        watch->lost_count = true;
    if (event->len == 0 || has_interest(watch, event->wd, event->name) ||
        has_interest(watch, event->wd, EVERY_NAME))
        watch->changed = true;
    for (size_t i = 0; event->len > 0 && i < watch->tally_count; i++) {
        if (watch->tallies[i].folder == event->wd)
            count_writers(&watch->tallies[i], event);
    }
}

/* False if events are left. */
static bool read_events(struct watch *watch)
{
    _Alignas(struct inotify_event) char bytes[8192];

    for (int reads = 0; reads < READS_MAX; reads++) {
        const ssize_t got = read(watch->fd, bytes, sizeof bytes);
        if (got <= 0)
            return true;
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(bytes + at);
            take_event(watch, event);
            at += sizeof *event + event->len;
        }
    }
    return false;
}

bool watch_changed(struct watch *watch)
{
    read_events(watch);
    const bool changed = watch->changed;
    watch->changed = false;
    forget_way(watch);
    return changed;
}

/* The kernel refuses a read lease on a file that is open for writing. */
static bool is_being_written(const struct watch *watch, const char *path)
{
    AUTO_CLOSE int fd = tree_open(watch->tree, path, O_RDONLY);

    /* A writer who comes while we hold the lease raises a signal: make it an ignored one. */
    return fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0;
}

bool watch_had_one_writer(struct watch *watch, const char *path)
{
    if (!watch)
        return true;
    if (is_being_written(watch, path) || !read_events(watch) || watch->lost_count)
        return false;
    for (size_t i = 0; i < watch->tally_count; i++) {
        const struct tally *tally = &watch->tallies[i];
        if (text_equal(tally->path, path))
            return tally->folder >= 0 && tally->versions <= 1 && tally->lock_writers <= 1;
    }
    return false;
}
