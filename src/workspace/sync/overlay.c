#include "workspace/sync/overlay.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/sync/archive_log.h"

/* A mount point cannot be removed, as `rm -rf build` would: so only what is slow to copy gets one.
 */
#define FOLDER_BYTES_MIN (256 * MIB)
#define FOLDER_FILES_MIN 20000
#define FILE_BYTES_MIN GIB
#define MOUNTS_MAX 200

struct weight {
    int64_t bytes;
    size_t files;
};

struct survey {
    struct sync *sync;
    const char *folder;
    struct strv queue;
    struct weight weight;
    bool ignored; /* as a whole */
    bool mixed;
    bool marked; /* the folder that is being listed is a cache */
    bool has_git;
};

/* A checkout's many small files are work, which is better copied. */
static bool is_large(struct weight weight, bool has_git)
{
    return weight.bytes >= FOLDER_BYTES_MIN || (weight.files >= FOLDER_FILES_MIN && !has_git);
}

static void add_file(struct weight *weight, int64_t size)
{
    weight->bytes += size < FOLDER_BYTES_MIN ? size : FOLDER_BYTES_MIN;
    weight->files++;
}

static bool may_hold_token(const struct replica *user, const char *dot_git)
{
    AUTO_FREE char *path = path_join(dot_git, "config");
    AUTO_BUF struct buf text = {.max = POLICY_CONTENT_MAX};
    AUTO_STRV struct strv lines = {0};

    replica_read(user, path, &text, NULL);
    strv_split(&lines, buf_text(&text), "\n");
    STRV_FOREACH(line, &lines) {
        const char *url = strstr(line, "http");
        if ((url && strchr(url, '@')) || strcasestr(line, "header") || strcasestr(line, "password"))
            return true;
    }
    return text.overflowed;
}

/* An overlay shows all that is below it, so one thing to leave out rules the folder out. */
static void on_entry(void *context, const char *name, const struct stamp *stamp)
{
    struct survey *survey = context;
    struct policy *policy = survey->sync->policy;
    const bool is_folder = S_ISDIR(stamp->mode);

    if (survey->mixed)
        return;
    AUTO_FREE char *path = path_join(survey->folder, name);
    const enum sharing sharing = policy_sharing(policy, path, is_folder, false);

    survey->marked |= policy_is_cache_marker(name);
    if (policy_is_dot_git(name)) {
        survey->has_git = true;
        survey->mixed = may_hold_token(&survey->sync->sides[SIDE_USER], path);
    } else if (sharing == SHARING_SECRET || sharing == SHARING_HIDDEN) {
        survey->mixed = true;
    } else if (is_folder) {
        strv_add_owned(&survey->queue, TAKE(path));
    } else if (survey->ignored || policy_ignores(policy, path, false)) {
        add_file(&survey->weight, stamp->size);
    } else {
        survey->mixed = !policy_is_placeholder(name);
    }
}

/* A folder's ctime moves with every name in it. */
static void add_folder_line(const struct replica *user, const char *path, struct buf *lines)
{
    struct stamp stamp;

    replica_stat(user, path, &stamp);
    buf_printf(lines, "%" PRIu64 " %" PRId64 "/", stamp.inode, stamp.ctime);
    buf_add_string(lines, path);
}

static enum survey_result survey_folder(struct sync *sync, const char *path, struct buf *lines)
{
    const struct replica *user = &sync->sides[SIDE_USER];
    struct survey survey = {.sync = sync, .ignored = policy_ignores(sync->policy, path, true)};

    strv_add(&survey.queue, path);
    for (size_t i = 0; i < survey.queue.count && !survey.mixed; i++) {
        survey.folder = survey.queue.items[i];
        add_folder_line(user, survey.folder, lines);
        /* What we cannot list, the sandbox cannot list either, but it may guess the names. */
        survey.mixed |= replica_list(user, survey.folder, on_entry, &survey) < 0;
        survey.mixed |= i == 0 && survey.marked;
    }
    strv_free(&survey.queue);
    if (survey.mixed)
        return SURVEY_MIXED;
    return is_large(survey.weight, survey.has_git) ? SURVEY_LARGE : SURVEY_SMALL;
}

static char *own_file(const struct sync *sync, const char *path, const char *kind)
{
    return xasprintf("%s/overlays/%.16s.%s", sync->options.folder,
                     digest_sha256(path, strlen(path)).hex, kind);
}

static void add_rules(const struct sync *sync, struct buf *lines)
{
    const struct config *config = sync->options.config;

    text_shell_join(lines, WORDS(VERSION, ""));
    text_shell_join(lines, strv_array(&config->workspace.hide));
    buf_add_char(lines, '\n');
    text_shell_join(lines, strv_array(&config->workspace.include));
    for (const char *const *own = strv_array(sync->options.own_paths); *own; own++) {
        if (path_below(*own, sync->sides[SIDE_USER].path))
            buf_printf(lines, "\n%s", *own);
    }
    buf_add_char(lines, '\0');
}

/* A million files cost a second once, and from then on a stat for each of their folders. */
static bool is_known_large(const struct sync *sync, const char *cache)
{
    AUTO_BUF struct buf then = {0}, now = {0};
    struct error ignored;

    if (file_read(cache, &then, &ignored) < 0)
        return false;
    struct reader reader = reader_over(buf_text(&then), then.length);
    reader_string(&reader);
    add_rules(sync, &now);
    while (reader.left > 0 && !reader.failed) {
        const char *path = strchr(reader_string(&reader), '/');
        add_folder_line(&sync->sides[SIDE_USER], path ? path + 1 : "", &now);
    }
    return now.length == then.length && memcmp(now.data, then.data, now.length) == 0;
}

enum survey_result overlay_consider(struct sync *sync, struct node *folder, const char *path)
{
    if (sync->overlays.count >= MOUNTS_MAX || repositories_track_work(sync->repositories, path))
        return SURVEY_MIXED;
    if (policy_includes(sync->policy, path, true))
        return SURVEY_SMALL;

    AUTO_FREE char *cache = own_file(sync, path, "folders");
    AUTO_BUF struct buf lines = {0};
    struct error ignored;

    if (!is_known_large(sync, cache)) {
        add_rules(sync, &lines);
        const enum survey_result result = survey_folder(sync, path, &lines);
        if (result != SURVEY_LARGE)
            return result;
        AUTO_FREE char *above = path_parent(cache);
        if (!lines.overflowed && file_make_scratch_folders(above, S_IRWXU, &ignored) == 0)
            file_write_scratch(cache, lines.data, lines.length, S_IRUSR | S_IWUSR, &ignored);
    }
    folder->flags |= NODE_OVERLAY;
    strv_add(&sync->overlays, path);
    return SURVEY_LARGE;
}

static bool is_large_file(struct sync *sync, const char *path, const struct stamp *stamp)
{
    return policy_ignores(sync->policy, path, false) &&
           !policy_includes(sync->policy, path, false) && S_ISREG(stamp->mode) &&
           stamp->size >= FILE_BYTES_MIN;
}

bool overlay_takes_file(struct sync *sync, const struct node *node, const char *path,
                        const struct stamp now[SIDE_COUNT])
{
    if (strv_contains(&sync->large_files, path))
        return true;
    if (!sync->surveying || now[SIDE_USER].size < FILE_BYTES_MIN || node->base[SIDE_SANDBOX].mode ||
        (now[SIDE_SANDBOX].mode && node->sharing == SHARING_SYNCED) ||
        sync->large_files.count >= MOUNTS_MAX || !is_large_file(sync, path, &now[SIDE_USER]))
        return false;
    strv_add(&sync->large_files, path);
    return true;
}

static int mount_folder(const struct sync *sync, struct spec *spec, const char *path, bool writable,
                        struct error *error)
{
    AUTO_FREE char *lower = path_join(sync->sides[SIDE_USER].path, path);
    AUTO_FREE char *upper = path_join(sync->sides[SIDE_SANDBOX].path, path);
    AUTO_FREE char *target = path_join(sync->options.project->inside_root, path);
    AUTO_FREE char *work = own_file(sync, path, "work");

    /* This also shows that no link lies on the way, which the engine would follow. */
    if (replica_make_folder(&sync->sides[SIDE_SANDBOX], path) < 0)
        return error_errno(error, "cannot create %s", upper);
    if (!writable) {
        spec_mount(spec, MOUNT_BIND, lower, target, true);
        return 0;
    }
    spec_mount_overlay(spec, lower, upper, work, target);
    return file_make_scratch_folders(work, S_IRWXU, error);
}

int overlay_mount(struct sync *sync, struct spec *spec, bool writable, struct error *error)
{
    STRV_FOREACH(path, &sync->overlays) {
        if (mount_folder(sync, spec, path, writable, error) < 0)
            return -1;
    }
    STRV_FOREACH(path, &sync->large_files) {
        AUTO_FREE char *source = path_join(sync->sides[SIDE_USER].path, path);
        AUTO_FREE char *target = path_join(sync->options.project->inside_root, path);

        if (replica_write(&sync->sides[SIDE_SANDBOX], path, &(struct buf){0}) < 0)
            return error_errno(error, "cannot make a mount point for %s", source);
        archive_find(&sync->archive, path, false)->flags |= NODE_DIVERGED;
        spec_mount(spec, MOUNT_BIND, source, target, true);
    }
    return 0;
}

/* The archive forgets first: a kill then leaves two equal files, and not a deletion to pass on. */
static void evict(struct sync *sync, struct node *top)
{
    const struct replica *sandbox = &sync->sides[SIDE_SANDBOX];

    for (struct node *node = node_next_upwards(NULL, top), *next; node; node = next) {
        AUTO_FREE char *path = node_path(node);
        const struct stamp base = node->base[SIDE_SANDBOX];

        next = node_next_upwards(node, top);
        if (node->children || !base.mode || (node->flags & (NODE_DIVERGED | NODE_OVERLAY)))
            continue;
        archive_forget(&sync->archive, node);
        if (archive_flush(&sync->archive) == 0)
            replica_put(sandbox, path, &(struct content){0}, &base, NULL);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static struct weight evict_below(struct sync *sync, struct node *folder)
{
    struct weight total = {0};

    for (struct node *node = folder->children, *next; node; node = next) {
        const struct stamp *base = &node->base[SIDE_SANDBOX];
        const struct weight weight =
            node->flags & NODE_OVERLAY ? (struct weight){0} : evict_below(sync, node);
        const bool heavy = is_large(weight, false) || base->size >= FILE_BYTES_MIN;
        AUTO_FREE char *path = heavy ? node_path(node) : NULL;

        next = node->sibling;
        if ((node->flags & NODE_OVERLAY) ||
            (heavy && (S_ISDIR(base->mode) ? overlay_consider(sync, node, path) == SURVEY_LARGE
                                           : is_large_file(sync, path, base)))) {
            evict(sync, node);
            continue;
        }
        total.bytes += weight.bytes;
        total.files += weight.files;
        if (S_ISREG(base->mode))
            add_file(&total, base->size);
    }
    return total;
}

void overlay_evict(struct sync *sync)
{
    evict_below(sync, sync->archive.root);
}
