#include "probe/file_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/claims.h"
#include "probe/read_watch.h"
#include "probe/watchlist.h"

enum {
    RECENT_MAX = 64,
    RECENT_MS = 1000, /* one read of a file is many system calls */
    DRAIN_READS_MAX = 256,
};

struct file_watch {
    struct watchlist list;
    struct file_claims claims;
    struct file_sink sink;
    /* Since the latest batch of events came, so after all of them. */
    struct strv startup_files_read;
    struct {
        uint64_t key;
        int64_t until_ms;
    } recent[RECENT_MAX];
};

/* Unless it would repeat a recent one. `kind` and `text` may be NULL. */
static void emit(struct file_watch *watch, enum file_action action, const struct watch_root *root,
                 const char *path, const char *kind, const char *text)
{
    AUTO_FREE char *inside = path_join(root->inside, path);
    const uint64_t key = text_hash(inside) + action + (text ? text_hash(text) : 0);
    const size_t slot = key % RECENT_MAX;
    const int64_t now = clock_ms();

    if (watch->recent[slot].key == key && now < watch->recent[slot].until_ms)
        return;
    watch->recent[slot].key = key;
    watch->recent[slot].until_ms = now + RECENT_MS;
    watch->sink.take(watch->sink.context, &(struct file_event){action, inside, kind, text});
}

/* A file that is gone is empty. NULL for a link, and for what is too long or is no text. */
static char *read_startup_file(const struct watch_root *root, const char *path)
{
    AUTO_BUF struct buf text = {.max = FILE_EVENT_TEXT_MAX};

    if (file_read_beneath(root->fd, path, &text) < 0)
        return errno == ENOENT ? xstrdup("") : NULL;
    return strlen(buf_text(&text)) == text.length ? xstrdup(buf_text(&text)) : NULL;
}

static void report(struct file_watch *watch, const struct watch_root *root, const char *path,
                   bool read)
{
    const char *kind = watchlist_kind(&watch->list, root, path);

    if (!kind || (read && !sensitive_path_reports_reads(kind)))
        return;
    /* Every installer adds a line to these, so the rules go by what they say. */
    const bool startup = text_equal(kind, KIND_SHELL_STARTUP);
    if (startup && strv_contains(&watch->startup_files_read, path))
        return;
    if (startup)
        strv_add(&watch->startup_files_read, path);
    AUTO_FREE char *text = startup ? read_startup_file(root, path) : NULL;
    emit(watch, read ? FILE_READ : FILE_CHANGED, root, path, kind, text);
}

static void on_temporary_file(void *context, const struct watch_root *root, const char *path)
{
    struct file_watch *watch = context;
    AUTO_CLOSE int fd = file_open_beneath(root->fd, path, O_PATH, 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return;
    emit(watch, FILE_EXECUTABLE, root, path, NULL, NULL);
}

/* Files may have been put into a new folder before its watch began. */
static void on_folder_arrived(struct file_watch *watch, struct watch_root *root, const char *path)
{
    const size_t known = watch->list.entry_count;

    watchlist_search(&watch->list, root, path);
    for (size_t i = known; i < watch->list.entry_count; i++) {
        if (!watch->list.entries[i].is_folder)
            report(watch, root, watch->list.entries[i].path, false);
    }
}

static void report_gap(const struct file_watch *watch, enum file_action action)
{
    watch->sink.take(watch->sink.context, &(struct file_event){.action = action});
}

static void on_overflow(struct file_watch *watch)
{
    report_gap(watch, FILE_OVERFLOW);
    for (struct watch_root *root = watch->list.roots; root; root = root->next) {
        if (root->fd >= 0)
            watchlist_search(&watch->list, root, "");
    }
}

static void on_inotify_event(struct file_watch *watch, const struct inotify_event *event)
{
    struct watch_entry *watched = watchlist_find(&watch->list, event->wd);

    if (event->mask & IN_Q_OVERFLOW)
        on_overflow(watch);
    else if (watched && (event->mask & IN_IGNORED))
        watchlist_forget(&watch->list, watched);
    if (!watched || !(event->mask & (WATCH_READS | WATCH_CHANGES | IN_ATTRIB)))
        return;

    struct watch_root *root = watched->root;
    const char *name = event->len ? event->name : "";
    AUTO_FREE char *path = path_join(watched->path, name);
    if (event->mask & IN_ISDIR) {
        /* A folder that we could not read before may just have been given another mode. */
        if ((event->mask & (WATCH_ARRIVALS | IN_ATTRIB)) &&
            sensitive_path_is_searched(root->kind, path))
            on_folder_arrived(watch, root, path);
        else if (event->mask & IN_MOVED_FROM)
            watchlist_drop_folder(&watch->list, root, path);
        return;
    }
    if (root->kind == ROOT_TEMPORARY) {
        on_temporary_file(watch, root, path);
        return;
    }
    if (claims_explain_draft(&watch->claims, watched, name))
        return;
    const bool is_mirrors = claims_explain(&watch->claims, watched, name, event->mask);
    if ((event->mask & WATCH_ARRIVALS) && sensitive_path_kind(root->kind, path)) {
        AUTO_CLOSE int folder = file_open_beneath(root->fd, watched->path, O_PATH | O_DIRECTORY, 0);

        if (folder >= 0)
            watchlist_add_file(&watch->list, root, folder, path);
    }
    if (!is_mirrors && !(event->mask & IN_ATTRIB))
        report(watch, root, path, event->mask & WATCH_READS);
}

static void on_foreign_read(void *context, const void *handle, size_t size)
{
    struct file_watch *watch = context;

    if (!handle)
        on_overflow(watch);
    for (size_t i = 0; handle && i < watch->list.entry_count; i++) {
        const struct watch_entry *watched = &watch->list.entries[i];

        if (watched->handle.length == size && memcmp(watched->handle.data, handle, size) == 0)
            report(watch, watched->root, watched->path, true);
    }
}

bool file_watch_read(struct file_watch *watch)
{
    _Alignas(struct inotify_event) char bytes[8192];
    const ssize_t got = read(watch->list.fd, bytes, sizeof bytes);
    const bool was_starved = watch->list.starved;
    /* In between, or a file that was read and then deleted would be forgotten first. */
    const bool had_reads = read_watch_take(watch->list.read_group, on_foreign_read, watch);

    watchlist_renew(&watch->list);
    for (ssize_t offset = 0; offset < got;) {
        const struct inotify_event *event = (const void *)(bytes + offset);

        on_inotify_event(watch, event);
        offset += (ssize_t)(sizeof *event + event->len);
    }
    strv_free(&watch->startup_files_read);
    if (watch->list.starved && !was_starved)
        report_gap(watch, FILE_STARVED);
    return had_reads || got > (ssize_t)(sizeof bytes - sizeof(struct inotify_event) - NAME_MAX - 1);
}

void file_watch_drain(struct file_watch *watch)
{
    for (int reads = 0; reads < DRAIN_READS_MAX && file_watch_read(watch);)
        reads++;
}

void file_watch_claim(struct file_watch *watch, int top, const char *path, int reader)
{
    file_watch_drain(watch);
    claims_add(&watch->claims, &watch->list, top, path, reader);
}

void file_watch_release(struct file_watch *watch)
{
    if (watch->claims.count == 0)
        return;
    file_watch_drain(watch);
    claims_release(&watch->claims);
}

int file_watch_descriptor(const struct file_watch *watch)
{
    return watch->list.fd;
}

int file_watch_read_group(const struct file_watch *watch)
{
    return watch->list.read_group;
}

struct file_watch *file_watch_new(const struct strv *mounts, bool beside_sync,
                                  struct file_sink sink, struct error *error)
{
    const int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (fd < 0) {
        error_errno(error, "cannot watch files (is fs.inotify.max_user_instances used up?)");
        return NULL;
    }
    struct file_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct file_watch){.list = {.fd = fd,
                                          .read_group = -1,
                                          .beside_sync = beside_sync,
                                          .on_temporary_file = on_temporary_file,
                                          .context = watch},
                                 .sink = sink};
    strv_add_all(&watch->list.mounts, strv_array(mounts));
    return watch;
}

int file_watch_add(struct file_watch *watch, enum watch_root_kind kind, const char *path,
                   const char *inside, struct error *error)
{
    const int result = watchlist_add_root(&watch->list, kind, path, inside);
    /* A descriptor's name would mean nothing to the user. */
    const char *name = text_starts(path, "/proc/") ? inside : path;

    if (watch->list.starved)
        return error_set(error, "cannot watch %s: raise fs.inotify.max_user_watches", name);
    return result < 0 ? error_errno(error, "cannot watch %s", name) : 0;
}

void file_watch_stop(struct file_watch *watch)
{
    file_watch_drain(watch);
    /* Closing waits until the kernel has released the watches; let it begin on that now. */
    for (size_t i = 0; i < watch->list.entry_count; i++)
        inotify_rm_watch(watch->list.fd, watch->list.entries[i].descriptor);
}

void file_watch_free(struct file_watch *watch)
{
    if (!watch)
        return;
    claims_free(&watch->claims);
    watchlist_free(&watch->list);
    free(watch);
}
