#include "sandbox/usage/disk.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/path.h"
#include "sandbox/control.h"
#include "sandbox/oversight/oversight.h"
#include "sandbox/usage/walk.h"

#define FREE_BYTES_MIN GIB

enum {
    FILESYSTEMS_MAX = 8,
    FREE_INODES_MIN = 2000,
    FREE_SHARE_MIN = 20, /* a small filesystem keeps a twentieth free */
    WARNING_PERCENT = 80,
    BUSY_TICK_MS = 200,
    IDLE_TICK_MS = 1000,
    ROUTINE_GAP_MS = 5000,
    ROUTINE_REST_FACTOR = 200, /* routine walks take at most this fraction of a core */
    WALK_PATIENCE_MS = 5000,
};

struct filesystem {
    const char *path;
    int fd;
    dev_t device;
    int64_t available;
    int64_t inodes;
    int64_t available_min;
    int64_t inodes_min;
};

struct disk_watch {
    struct session *session;
    struct strv roots;
    struct filesystem filesystems[FILESYSTEMS_MAX];
    size_t filesystem_count;
    struct timespec since;
    struct event *timer;

    int64_t limit;
    int64_t baseline; /* -1 until the first walk */
    int64_t growth;
    int64_t peak;
    int64_t filled;     /* how much fuller the filesystems are than at the start, by anyone */
    int64_t unmeasured; /* how much they filled since the last complete walk began */
    bool stale;
    bool warned;
    bool ending;
    bool holding;    /* we paused the sandbox */
    bool recounting; /* `resume` gave up waiting for the latest walk */

    struct walk *walk;
    struct event *walk_done;
    int64_t walk_covers; /* `unmeasured` when it began */
    int64_t walk_began_ms;
    int64_t walk_took_ms;
};

static void add_root(struct strv *roots, const char *path)
{
    for (size_t i = roots->count; i-- > 0;) {
        if (path_below(path, roots->items[i]))
            return;
        if (path_below(roots->items[i], path))
            strv_remove_at(roots, i);
    }
    strv_add(roots, path);
}

/* Besides the workspace and the home: shadowed folders, a linked worktree's objects, the sign-in.
 */
static void find_roots(struct strv *roots, const struct session *session)
{
    const struct project *project = session->project;
    AUTO_FREE char *state = path_state(NULL);

    add_root(roots, project->work_tree);
    add_root(roots, project->home);
    for (size_t i = 0; i < session->spec.mount_count; i++) {
        const struct mount *mount = &session->spec.mounts[i];
        if (mount->kind == MOUNT_BIND && !mount->read_only &&
            (path_below(mount->source, state) ||
             (project->git_common_dir && path_below(mount->source, project->git_common_dir))))
            add_root(roots, mount->source);
    }
}

/* Returns the filesystem's size, or 0 if it doesn't tell. */
static int64_t refresh(struct filesystem *filesystem)
{
    struct statvfs status;

    if (fstatvfs(filesystem->fd, &status) < 0)
        return 0;
    filesystem->available = (int64_t)(status.f_bavail * status.f_frsize);
    filesystem->inodes = (int64_t)status.f_favail;
    return (int64_t)(status.f_blocks * status.f_frsize);
}

/* A disk that is nearly full already may still lose half of what it has left. */
static void fit_minimums(struct filesystem *filesystem)
{
    filesystem->available_min = MIN(filesystem->available_min, filesystem->available / 2);
    filesystem->inodes_min = MIN(filesystem->inodes_min, filesystem->inodes / 2);
}

static void add_filesystem(struct disk_watch *watch, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || watch->filesystem_count == FILESYSTEMS_MAX)
        return;
    for (size_t i = 0; i < watch->filesystem_count; i++) {
        if (watch->filesystems[i].device == status.st_dev)
            return;
    }
    struct filesystem filesystem = {.path = path, .fd = fd_take(&fd), .device = status.st_dev};
    const int64_t size = refresh(&filesystem);
    filesystem.available_min = MIN(FREE_BYTES_MIN, size / FREE_SHARE_MIN);
    filesystem.inodes_min = FREE_INODES_MIN;
    fit_minimums(&filesystem);
    watch->filesystems[watch->filesystem_count++] = filesystem;
}

/* Returns whether any free space changed. */
static bool refresh_all(struct disk_watch *watch)
{
    bool changed = false;

    for (size_t i = 0; i < watch->filesystem_count; i++) {
        struct filesystem *filesystem = &watch->filesystems[i];
        const int64_t before = filesystem->available;
        /* One that doesn't tell has to be walked regularly. */
        watch->stale |= refresh(filesystem) == 0;
        watch->filled += before - filesystem->available;
        watch->unmeasured += MAX(0, before - filesystem->available);
        changed |= before != filesystem->available;
    }
    watch->stale |= changed;
    return changed;
}

static const struct filesystem *find_nearly_full(const struct disk_watch *watch)
{
    for (size_t i = 0; i < watch->filesystem_count; i++) {
        const struct filesystem *filesystem = &watch->filesystems[i];
        if (filesystem->available < filesystem->available_min ||
            filesystem->inodes < filesystem->inodes_min)
            return filesystem;
    }
    return NULL;
}

static void report(struct disk_watch *watch, const char *resource, const char *message)
{
    cJSON *event = record_new("resource", "disk");

    json_set_text(event, "finding", "resource.disk");
    json_set_text(event, "resource", resource);
    json_set_integer(event, "used", watch->growth);
    json_set_integer(event, "limit", watch->limit);
    json_set_text(event, "message", message);
    session_record(watch->session, event);
    oversight_notify(watch->session, "%s", message);
}

static void hold(struct disk_watch *watch, const char *resource, const char *reason,
                 const char *remedy)
{
    session_pause(watch->session, reason);
    watch->holding = true;
    /* One that can't be paused is being stopped, and needs no more watching. */
    watch->ending = !watch->session->paused;

    AUTO_FREE char *message =
        watch->ending ? xstrdup(reason) : xasprintf("Paused: %s; %s", reason, remedy);
    report(watch, resource, message);
}

static int64_t warning_mark(int64_t limit)
{
    return limit / 100 * WARNING_PERCENT;
}

static void judge(struct disk_watch *watch)
{
    const struct filesystem *full = find_nearly_full(watch);
    const bool over = watch->growth >= watch->limit;

    if (watch->holding)
        return;
    if (over || (!watch->warned && watch->growth >= warning_mark(watch->limit))) {
        AUTO_FREE char *text =
            xasprintf("workspace and home grew by %s, and the disk limit is %s",
                      units_size(watch->growth).text, units_size(watch->limit).text);
        if (over)
            hold(watch, "disk", text, "delete files, or run: claude-sandbox resume --disk SIZE");
        else
            report(watch, "disk", text);
    } else if (full) {
        AUTO_FREE char *text = xasprintf(
            "only %s left on the disk of %s",
            full->inodes < full->inodes_min ? "a few inodes" : units_size(full->available).text,
            full->path);
        hold(watch, "free-space", text, "make room, then run: claude-sandbox resume");
    }
    /* Hovering around the mark must not warn each time. */
    watch->warned =
        watch->growth >= (watch->warned ? watch->limit / 2 : warning_mark(watch->limit));
}

static void end_walk(struct disk_watch *watch)
{
    if (watch->walk_done)
        event_free(TAKE(watch->walk_done));
    walk_free(TAKE(watch->walk));
}

static void set_growth(struct disk_watch *watch, int64_t growth)
{
    watch->growth = MAX(0, growth);
    watch->peak = MAX(watch->peak, watch->growth);
}

/* Returns whether the walk has ended, and its result is in `growth`. */
static bool collect_walk(struct disk_watch *watch, int timeout_ms)
{
    struct walk_totals totals;

    if (!watch->walk || !walk_await(watch->walk, timeout_ms, &totals))
        return false;
    end_walk(watch);
    refresh_all(watch);
    /*
     * Start-up waits for no walk, so the size at the start is worked out afterwards. Files that
     * changed since are taken to have grown by as much of the filling as new files don't explain.
     */
    if (watch->baseline < 0) {
        const int64_t appended = MIN(totals.changed, MAX(0, watch->filled - totals.born));
        watch->baseline = totals.untouched + totals.changed - appended;
    }
    const int64_t growth = totals.untouched + totals.changed + totals.born - watch->baseline;
    set_growth(watch, totals.blind ? MAX(growth, watch->filled) : growth);
    watch->unmeasured -= watch->walk_covers;
    watch->walk_took_ms = clock_ms() - watch->walk_began_ms;
    return true;
}

static void on_walk_done(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    if (collect_walk(context, 0))
        judge(context);
}

static void begin_walk(struct disk_watch *watch)
{
    end_walk(watch);
    watch->walk = walk_start(&watch->roots, watch->since);
    if (!watch->walk)
        return;
    watch->stale = false;
    watch->walk_covers = watch->unmeasured;
    watch->walk_began_ms = clock_ms();
    watch->walk_done =
        event_new(watch->session->loop, walk_descriptor(watch->walk), EV_READ, on_walk_done, watch);
    if (!watch->walk_done || event_add(watch->walk_done, NULL) < 0)
        alloc_fail();
}

static void consider_walk(struct disk_watch *watch)
{
    const int64_t waited = clock_ms() - watch->walk_began_ms;
    const int64_t at_most = watch->growth + watch->unmeasured;
    const bool urgent = at_most >= (watch->warned ? watch->limit : warning_mark(watch->limit));
    const int64_t gap = urgent ? 2 * watch->walk_took_ms
                               : MAX(ROUTINE_GAP_MS, ROUTINE_REST_FACTOR * watch->walk_took_ms);

    if (!watch->walk && watch->stale && waited >= gap)
        begin_walk(watch);
    /* Millions of files must not buy time: without a result, the filesystems' word counts. */
    else if (watch->walk && waited >= WALK_PATIENCE_MS &&
             MIN(at_most, watch->filled) >= watch->limit)
        set_growth(watch, watch->filled);
}

static void schedule(struct disk_watch *watch, int64_t milliseconds)
{
    const struct timeval interval = clock_interval(milliseconds);

    evtimer_add(watch->timer, &interval);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct disk_watch *watch = context;
    const bool busy = refresh_all(watch);

    (void)fd;
    (void)what;
    if (watch->ending)
        return;
    watch->holding &= watch->session->paused;
    if (!watch->holding)
        consider_walk(watch);
    judge(watch);
    schedule(watch, busy && !watch->holding ? BUSY_TICK_MS : IDLE_TICK_MS);
}

/* The user may have deleted files. The sandbox is frozen, so nothing in it waits on this. */
static int measure_again(struct disk_watch *watch, struct error *error)
{
    if (!watch->walk || !watch->recounting)
        begin_walk(watch);
    watch->recounting = !collect_walk(watch, WALK_PATIENCE_MS);
    if (!watch->recounting)
        return 0;
    return error_set(error, "still adding up the workspace and the home; try again shortly");
}

static int on_resume(void *context, const cJSON *request, cJSON *reply, struct error *error)
{
    struct disk_watch *watch = context;
    const bool given = json_get(request, "disk") != NULL;
    const int64_t limit = given ? json_integer(request, "disk") : watch->limit;

    if (limit <= 0)
        return error_set(error, "--disk needs a size above zero");
    refresh_all(watch);
    if (watch->growth >= limit && watch->session->paused && measure_again(watch, error) < 0)
        return -1;
    if (watch->growth >= limit) {
        return error_set(error,
                         "workspace and home grew by %s, which is over the limit of %s; delete "
                         "files, or give a larger --disk",
                         units_size(watch->growth).text, units_size(limit).text);
    }
    const struct filesystem *full = find_nearly_full(watch);
    if (full && !given) {
        return error_set(error, "the disk of %s is nearly full; make room, or give --disk to go on",
                         full->path);
    }
    for (size_t i = 0; full && i < watch->filesystem_count; i++)
        fit_minimums(&watch->filesystems[i]);
    watch->limit = limit;
    watch->warned = watch->growth >= warning_mark(limit);
    watch->holding = false;
    watch->recounting = false;
    json_set_integer(reply, "disk", limit);
    return 0;
}

struct disk_watch *disk_watch_start(struct session *session)
{
    struct disk_watch *watch = xcalloc(1, sizeof *watch);

    watch->session = session;
    watch->limit = session->config->limits.disk;
    watch->baseline = -1;
    watch->walk_began_ms = clock_ms();
    /* The clock that files are stamped from. */
    clock_gettime(CLOCK_REALTIME_COARSE, &watch->since);
    find_roots(&watch->roots, session);
    STRV_FOREACH(root, &watch->roots)
        add_filesystem(watch, root);
    watch->timer = evtimer_new(session->loop, on_tick, watch);
    if (!watch->timer)
        alloc_fail();
    schedule(watch, BUSY_TICK_MS);
    control_on(session->control, "resume", on_resume, watch);
    return watch;
}

int64_t disk_watch_peak(const struct disk_watch *watch)
{
    return watch ? watch->peak : 0;
}

void disk_watch_free(struct disk_watch *watch)
{
    if (!watch)
        return;
    control_forget(watch->session->control, watch);
    end_walk(watch);
    event_free(watch->timer);
    for (size_t i = 0; i < watch->filesystem_count; i++)
        fd_close(&watch->filesystems[i].fd);
    strv_free(&watch->roots);
    free(watch);
}
