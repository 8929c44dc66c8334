#include "sandbox/oversight/watch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    /* For each area, so that filling one blinds no other. */
    FOLDERS_MAX = 128,
    FILES_MAX = 128,
    ENTRIES_MAX = 4096, /* looked at in one go; this bounds the launch's wait, and the loop's */

    RECENT_MAX = 64,
    RECENT_MS = 1000, /* one read of a file is many system calls */
    FINAL_READS_MAX = 256,

    READS = IN_ACCESS | IN_CLOSE_NOWRITE,
    ARRIVALS = IN_CREATE | IN_MOVED_TO,
    CHANGES = ARRIVALS | IN_MODIFY | IN_DELETE | IN_MOVED_FROM,
};

struct area {
    enum area_kind kind;
    int root;
    char *inside;
    size_t folders;
    size_t files;
    size_t entries_left;
    struct area *next;
};

struct target {
    int descriptor;
    struct area *area;
    char *path; /* in the area */
    bool is_folder;
};

struct file_watch {
    int fd;
    struct event *readable;
    const struct spec *spec;
    struct record_sink sink;
    struct area *areas;
    struct target *targets;
    size_t target_count;
    struct {
        uint64_t key;
        int64_t until_ms;
    } recent[RECENT_MAX];
};

static struct target *find_target(const struct file_watch *watch, int descriptor)
{
    for (size_t i = 0; i < watch->target_count; i++) {
        if (watch->targets[i].descriptor == descriptor)
            return &watch->targets[i];
    }
    return NULL;
}

static size_t *count_of(struct area *area, bool is_folder)
{
    return is_folder ? &area->folders : &area->files;
}

static void forget_target(struct file_watch *watch, struct target *target)
{
    --*count_of(target->area, target->is_folder);
    free(target->path);
    *target = watch->targets[--watch->target_count];
}

static int add_target(struct file_watch *watch, const char *host_path, uint32_t mask,
                      struct area *area, const char *path)
{
    const bool is_folder = mask & IN_ONLYDIR;
    const int descriptor = inotify_add_watch(watch->fd, host_path, mask | IN_MASK_ADD);

    if (descriptor < 0)
        return -1;
    if (!find_target(watch, descriptor)) {
        watch->targets =
            xreallocarray(watch->targets, watch->target_count + 1, sizeof *watch->targets);
        watch->targets[watch->target_count++] =
            (struct target){descriptor, area, xstrdup(path), is_folder};
        ++*count_of(area, is_folder);
    }
    return 0;
}

/* NULL also for a file that a mount hides: whoever touches that is not this sandbox. */
static const char *kind_of(const struct file_watch *watch, const struct area *area,
                           const char *path)
{
    const char *kind = sensitive_kind(area->kind, path);

    if (!kind || (area->kind != AREA_HOME && area->kind != AREA_WORKSPACE))
        return kind;
    AUTO_FREE char *inside = path_join(area->inside, path);
    return spec_mount_at(watch->spec, inside) ? NULL : kind;
}

/* A watch on the file itself follows it through renames and hard links. */
static void watch_file(struct file_watch *watch, struct area *area, int folder, const char *path)
{
    const char *kind = area->files < FILES_MAX ? kind_of(watch, area, path) : NULL;
    AUTO_FREE char *name = kind ? xasprintf("/proc/self/fd/%d/%s", folder, path_name(path)) : NULL;

    if (kind)
        add_target(watch, name,
                   IN_DONT_FOLLOW | IN_MODIFY | (sensitive_when_read(kind) ? READS : 0), area,
                   path);
}

/* Where little else happens, the folder's watch also covers a file from its first moment. */
static uint32_t folder_mask(const struct area *area)
{
    const bool busy = area->kind == AREA_WORKSPACE || area->kind == AREA_EXPOSED;

    return IN_ONLYDIR | (busy ? CHANGES & ~IN_MODIFY : CHANGES | READS | IN_ATTRIB);
}

static bool entry_is_folder(int folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* Watches a folder and its sensitive files, and adds its subfolders to `queue`. */
static int watch_folder(struct file_watch *watch, struct area *area, const char *path,
                        struct strv *queue)
{
    AUTO_CLOSE int folder = file_open_beneath(area->root, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_FREE char *name = xasprintf("/proc/self/fd/%d", folder);

    if (folder < 0 || add_target(watch, name, folder_mask(area), area, path) < 0)
        return -1;
    DIR *stream = fdopendir(folder);
    if (!stream)
        return -1;
    const int listed = fd_take(&folder);
    for (const struct dirent *entry; area->entries_left > 0 && (entry = readdir(stream));
         area->entries_left--) {
        AUTO_FREE char *child = path_join(path, entry->d_name);

        if (!entry_is_folder(listed, entry))
            watch_file(watch, area, listed, child);
        else if (sensitive_folder(area->kind, child))
            strv_add(queue, child);
    }
    return closedir(stream);
}

/* Breadth first, so that the caps cut off what lies deepest. Fails only for `path` itself. */
static int search(struct file_watch *watch, struct area *area, const char *path)
{
    AUTO_STRV struct strv queue = {0};

    if (area->folders < FOLDERS_MAX && watch_folder(watch, area, path, &queue) < 0)
        return -1;
    for (size_t i = 0; i < queue.count && area->folders < FOLDERS_MAX && area->entries_left > 0;
         i++)
        watch_folder(watch, area, queue.items[i], &queue);
    return 0;
}

static void report(struct file_watch *watch, const struct area *area, const char *path, bool read)
{
    const char *kind = kind_of(watch, area, path);

    if (!kind || (read && !sensitive_when_read(kind)))
        return;
    AUTO_FREE char *inside = path_join(area->inside, path);
    const uint64_t key = text_hash(inside) + read;
    const size_t slot = key % RECENT_MAX;
    const int64_t now = clock_ms();
    if (watch->recent[slot].key == key && now < watch->recent[slot].until_ms)
        return;
    watch->recent[slot].key = key;
    watch->recent[slot].until_ms = now + RECENT_MS;

    cJSON *event = record_new("file", read ? "read" : "change");
    json_set_text(event, "path", inside);
    json_set_text(event, "kind", kind);
    watch->sink.emit(watch->sink.context, event);
}

/* Files may have been put into a new folder before its watch began. */
static void on_folder_arrived(struct file_watch *watch, struct area *area, const char *path)
{
    const size_t known = watch->target_count;

    search(watch, area, path);
    for (size_t i = known; i < watch->target_count; i++) {
        if (!watch->targets[i].is_folder)
            report(watch, area, watch->targets[i].path, false);
    }
}

static void on_folder_left(struct file_watch *watch, const struct area *area, const char *path)
{
    for (size_t i = watch->target_count; i-- > 0;) {
        struct target *target = &watch->targets[i];

        if (target->area == area && target->is_folder && path_below(target->path, path)) {
            inotify_rm_watch(watch->fd, target->descriptor);
            forget_target(watch, target);
        }
    }
}

static void on_overflow(struct file_watch *watch)
{
    cJSON *event = record_new("resource", "dropped");

    json_set_text(event, "finding", "resource.limit");
    json_set_text(event, "resource", "file-events");
    json_set_text(event, "message",
                  "Files changed too fast to follow; reads and changes may be missing");
    watch->sink.emit(watch->sink.context, event);
    for (struct area *area = watch->areas; area; area = area->next) {
        if (area->root >= 0)
            search(watch, area, "");
    }
}

static void on_notice(struct file_watch *watch, const struct inotify_event *notice)
{
    struct target *target = find_target(watch, notice->wd);

    if (notice->mask & IN_Q_OVERFLOW)
        on_overflow(watch);
    else if (target && (notice->mask & IN_IGNORED))
        forget_target(watch, target);
    if (!target || !(notice->mask & (READS | CHANGES | IN_ATTRIB)))
        return;

    struct area *area = target->area;
    AUTO_FREE char *path = path_join(target->path, notice->len ? notice->name : "");
    if (notice->mask & IN_ISDIR) {
        /* A folder that we could not read before may just have been given another mode. */
        if ((notice->mask & (ARRIVALS | IN_ATTRIB)) && sensitive_folder(area->kind, path))
            on_folder_arrived(watch, area, path);
        else if (notice->mask & IN_MOVED_FROM)
            on_folder_left(watch, area, path);
        return;
    }
    if ((notice->mask & ARRIVALS) && sensitive_kind(area->kind, path)) {
        AUTO_CLOSE int folder =
            file_open_beneath(area->root, target->path, O_PATH | O_DIRECTORY, 0);

        if (folder >= 0)
            watch_file(watch, area, folder, path);
    }
    if (!(notice->mask & IN_ATTRIB))
        report(watch, area, path, notice->mask & READS);
}

/* One read, so that a flood takes turns with everything else on the loop. */
static bool read_notices(struct file_watch *watch)
{
    _Alignas(struct inotify_event) char bytes[8192];
    const ssize_t got = read(watch->fd, bytes, sizeof bytes);

    for (struct area *area = watch->areas; area; area = area->next)
        area->entries_left = ENTRIES_MAX;
    for (ssize_t offset = 0; offset < got;) {
        const struct inotify_event *notice = (const void *)(bytes + offset);

        on_notice(watch, notice);
        offset += (ssize_t)(sizeof *notice + notice->len);
    }
    return got > 0;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    read_notices(context);
}

struct file_watch *file_watch_new(struct event_base *loop, const struct spec *spec,
                                  struct record_sink sink, struct error *error)
{
    const int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (fd < 0) {
        error_errno(error, "cannot watch files (is fs.inotify.max_user_instances used up?)");
        return NULL;
    }
    struct file_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct file_watch){.fd = fd, .spec = spec, .sink = sink};
    watch->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, watch);
    if (!watch->readable || event_add(watch->readable, NULL) < 0)
        alloc_fail();
    return watch;
}

int file_watch_add(struct file_watch *watch, enum area_kind kind, const char *path,
                   const char *inside, struct error *error)
{
    struct area *area = xcalloc(1, sizeof *area);

    *area = (struct area){.kind = kind, .inside = xstrdup(inside), .next = watch->areas};
    watch->areas = area;
    area->entries_left = ENTRIES_MAX;
    area->root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (area->root >= 0 ? search(watch, area, "") == 0
                        : add_target(watch, path, READS | IN_MODIFY, area, "") == 0)
        return 0;
    if (errno == ENOSPC)
        return error_set(error, "cannot watch %s: raise fs.inotify.max_user_watches", path);
    return error_errno(error, "cannot watch %s", path);
}

void file_watch_stop(struct file_watch *watch)
{
    if (!watch)
        return;
    for (int reads = 0; reads < FINAL_READS_MAX && read_notices(watch);)
        reads++;
    event_del(watch->readable);
    /* Closing waits until the kernel has released the watches; let it begin on that now. */
    for (size_t i = 0; i < watch->target_count; i++)
        inotify_rm_watch(watch->fd, watch->targets[i].descriptor);
}

void file_watch_free(struct file_watch *watch)
{
    if (!watch)
        return;
    while (watch->target_count > 0)
        forget_target(watch, watch->targets);
    for (struct area *area; (area = watch->areas);) {
        watch->areas = area->next;
        fd_close(&area->root);
        free(area->inside);
        free(area);
    }
    event_free(watch->readable);
    fd_close(&watch->fd);
    free(watch->targets);
    free(watch);
}
