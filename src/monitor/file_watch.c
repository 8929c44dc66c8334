#include "monitor/file_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/watchlist.h"

enum {
    RECENT_MAX = 64,
    RECENT_MS = 1000, /* one read of a file is many system calls */
    FINAL_READS_MAX = 256,
};

struct file_watch {
    struct watchlist list;
    struct event *readable;
    struct record_sink sink;
    struct {
        uint64_t key;
        int64_t until_ms;
    } recent[RECENT_MAX];
};

static void report(struct file_watch *watch, const struct area *area, const char *path, bool read)
{
    const char *kind = watchlist_kind(&watch->list, area, path);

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
    const size_t known = watch->list.target_count;

    watchlist_search(&watch->list, area, path);
    for (size_t i = known; i < watch->list.target_count; i++) {
        if (!watch->list.targets[i].is_folder)
            report(watch, area, watch->list.targets[i].path, false);
    }
}

static void report_gap(const struct file_watch *watch, const char *message)
{
    cJSON *event = record_new("resource", "dropped");

    json_set_text(event, "finding", "resource.limit");
    json_set_text(event, "resource", "file-events");
    json_set_text(event, "message", message);
    watch->sink.emit(watch->sink.context, event);
}

static void on_overflow(struct file_watch *watch)
{
    report_gap(watch, "Files changed too fast to follow; reads and changes may be missing");
    for (struct area *area = watch->list.areas; area; area = area->next) {
        if (area->root >= 0)
            watchlist_search(&watch->list, area, "");
    }
}

static void on_notice(struct file_watch *watch, const struct inotify_event *notice)
{
    struct target *target = watchlist_find(&watch->list, notice->wd);

    if (notice->mask & IN_Q_OVERFLOW)
        on_overflow(watch);
    else if (target && (notice->mask & IN_IGNORED))
        watchlist_forget(&watch->list, target);
    if (!target || !(notice->mask & (WATCH_READS | WATCH_CHANGES | IN_ATTRIB)))
        return;

    struct area *area = target->area;
    AUTO_FREE char *path = path_join(target->path, notice->len ? notice->name : "");
    if (notice->mask & IN_ISDIR) {
        /* A folder that we could not read before may just have been given another mode. */
        if ((notice->mask & (WATCH_ARRIVALS | IN_ATTRIB)) && sensitive_folder(area->kind, path))
            on_folder_arrived(watch, area, path);
        else if (notice->mask & IN_MOVED_FROM)
            watchlist_drop_folder(&watch->list, area, path);
        return;
    }
    if ((notice->mask & WATCH_ARRIVALS) && sensitive_kind(area->kind, path)) {
        AUTO_CLOSE int folder =
            file_open_beneath(area->root, target->path, O_PATH | O_DIRECTORY, 0);

        if (folder >= 0)
            watchlist_add_file(&watch->list, area, folder, path);
    }
    if (!(notice->mask & IN_ATTRIB))
        report(watch, area, path, notice->mask & WATCH_READS);
}

/* One read, so that a flood takes turns with everything else on the loop. */
static bool read_notices(struct file_watch *watch)
{
    _Alignas(struct inotify_event) char bytes[8192];
    const ssize_t got = read(watch->list.fd, bytes, sizeof bytes);
    const bool was_starved = watch->list.starved;

    watchlist_renew(&watch->list);
    for (ssize_t offset = 0; offset < got;) {
        const struct inotify_event *notice = (const void *)(bytes + offset);

        on_notice(watch, notice);
        offset += (ssize_t)(sizeof *notice + notice->len);
    }
    if (watch->list.starved && !was_starved)
        report_gap(watch, "New files go unwatched: fs.inotify.max_user_watches is used up");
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
    *watch = (struct file_watch){.list = {.fd = fd, .spec = spec}, .sink = sink};
    watch->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, watch);
    if (!watch->readable || event_add(watch->readable, NULL) < 0)
        alloc_fail();
    return watch;
}

int file_watch_add(struct file_watch *watch, enum area_kind kind, const char *path,
                   const char *inside, struct error *error)
{
    const int result = watchlist_add_area(&watch->list, kind, path, inside);

    if (watch->list.starved)
        return error_set(error, "cannot watch %s: raise fs.inotify.max_user_watches", path);
    return result < 0 ? error_errno(error, "cannot watch %s", path) : 0;
}

void file_watch_stop(struct file_watch *watch)
{
    if (!watch)
        return;
    for (int reads = 0; reads < FINAL_READS_MAX && read_notices(watch);)
        reads++;
    event_del(watch->readable);
    /* Closing waits until the kernel has released the watches; let it begin on that now. */
    for (size_t i = 0; i < watch->list.target_count; i++)
        inotify_rm_watch(watch->list.fd, watch->list.targets[i].descriptor);
}

void file_watch_free(struct file_watch *watch)
{
    if (!watch)
        return;
    event_free(watch->readable);
    watchlist_free(&watch->list);
    free(watch);
}
