#include "workspace/sync/overlay.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/files.h"
#include "workspace/sync/archive_log.h"

/* `rm -rf build` cannot remove a mount point, so only what is slow to copy gets one. */
#define FOLDER_BYTES_MIN (256 * MIB)
#define FOLDER_FILES_MIN 20000
#define FILE_BYTES_MIN GIB
#define MOUNTS_MAX 200
#define MASKS_MAX 1000
#define REPLACED "%s was replaced while the sandbox started; run it again"

struct weight {
    int64_t bytes;
    size_t files;
};

struct survey {
    struct sync *sync;
    const char *folder;
    struct strv queue;
    struct strv *masks;
    struct buf *lines;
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

static bool may_hold_token(const struct replica *user, const char *path)
{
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

/* A read-only mount has no way to leave something out, so there it rules the folder out. */
static void leave_out(struct survey *survey, const char *path)
{
    const struct sync_options *options = &survey->sync->options;

    survey->mixed = !options->mirrored && (!options->overlays || survey->masks->count == MASKS_MAX);
    strv_add(survey->masks, path);
}

/* What the survey's result rests on. A folder's ctime moves with every name in it. */
static void add_stamp_line(const struct replica *user, const char *path, struct buf *lines)
{
    struct stamp stamp;

    replica_stat(user, path, &stamp);
    buf_printf(lines, "%" PRIu64 " %" PRId64 "/", stamp.inode, stamp.ctime);
    buf_add_string(lines, path);
}

static void survey_git_config(struct survey *survey, const char *path)
{
    const struct replica *user = &survey->sync->sides[SIDE_USER];

    add_stamp_line(user, path, survey->lines);
    if (!survey->mixed && may_hold_token(user, path))
        leave_out(survey, path);
}

/* A submodule with a relative URL gets its repository's token too. */
static void survey_git_folder(struct survey *survey, const char *path)
{
    AUTO_FREE char *config = path_join(path, "config"), *modules = path_join(path, "modules");
    struct git_listing listing = {0};

    survey->has_git = true;
    survey->mixed = git_files_list(&listing, &survey->sync->sides[SIDE_USER], WORDS(modules)) < 0;
    survey_git_config(survey, config);
    GIT_TABLE_FOREACH(file, &listing.files) {
        if (!git_files_is_folder(file) && text_ends(file->name, "/config"))
            survey_git_config(survey, file->name);
    }
    git_table_free(&listing.files);
}

static void on_entry(void *context, const char *name, const struct stamp *stamp)
{
    struct survey *survey = context;
    struct policy *policy = survey->sync->policy;
    const struct replica *user = &survey->sync->sides[SIDE_USER];
    const bool is_folder = S_ISDIR(stamp->mode);

    if (survey->mixed)
        return;
    AUTO_FREE char *path = path_join(survey->folder, name);
    if (!is_folder && policy_may_be_secret(name))
        add_stamp_line(user, path, survey->lines);
    const enum sharing sharing = policy_sharing(policy, path, is_folder, false);

    survey->marked |= policy_is_cache_marker(name);
    if (policy_is_dot_git(name)) {
        survey_git_folder(survey, path);
    } else if (sharing == SHARING_SECRET || sharing == SHARING_HIDDEN) {
        leave_out(survey, path);
    } else if (is_folder) {
        strv_add_owned(&survey->queue, TAKE(path));
    } else if (survey->ignored || policy_ignores(policy, path, false)) {
        add_file(&survey->weight, stamp->size);
    } else {
        survey->mixed = !policy_is_placeholder(name);
    }
}

static enum survey_result survey_folder(struct sync *sync, const char *path, struct buf *lines,
                                        struct strv *masks)
{
    const struct replica *user = &sync->sides[SIDE_USER];
    struct survey survey = {
        .sync = sync,
        .masks = masks,
        .lines = lines,
        .ignored = policy_ignores(sync->policy, path, true),
    };

    strv_add(&survey.queue, path);
    for (size_t i = 0; i < survey.queue.count && !survey.mixed; i++) {
        survey.folder = survey.queue.items[i];
        add_stamp_line(user, survey.folder, lines);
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

    text_shell_join(lines, WORDS(VERSION, sync->options.overlays ? "masked" : "whole", ""));
    text_shell_join(lines, strv_array(&config->workspace.hide));
    buf_add_char(lines, '\n');
    text_shell_join(lines, strv_array(&config->workspace.include));
    for (const char *const *own = strv_array(sync->options.own_paths); *own; own++) {
        if (path_below(*own, sync->sides[SIDE_USER].path))
            buf_printf(lines, "\n%s", *own);
    }
    buf_add_char(lines, '\0');
}

/*
 * A million files cost a second once, and from then on a stat for each of their folders. The cache
 * has the rules, then the stamp lines, then an empty one and the masks.
 */
static bool is_known_large(const struct sync *sync, const char *cache, struct strv *masks)
{
    AUTO_BUF struct buf then = {0}, now = {0};
    struct error ignored;

    if (file_read(cache, &then, &ignored) < 0)
        return false;
    struct reader reader = reader_over(buf_text(&then), then.length);
    reader_string(&reader);
    add_rules(sync, &now);
    for (const char *slash; (slash = strchr(reader_string(&reader), '/'));)
        add_stamp_line(&sync->sides[SIDE_USER], slash + 1, &now);
    if (reader.failed || now.length >= then.length || memcmp(now.data, then.data, now.length) != 0)
        return false;
    while (reader.left > 0 && !reader.failed)
        strv_add(masks, reader_string(&reader));
    return !reader.failed;
}

static void remember_large(const char *cache, struct buf *lines, const struct strv *masks)
{
    AUTO_FREE char *above = path_parent(cache);
    struct error ignored;

    buf_add_string(lines, "");
    STRV_FOREACH(mask, masks)
        buf_add_string(lines, mask);
    if (!lines->overflowed && file_make_scratch_folders(above, S_IRWXU, &ignored) == 0)
        file_write(cache, lines->data, lines->length, S_IRUSR | S_IWUSR, &ignored);
}

/* The engine's API has no way to name a path that is not UTF-8. */
static bool is_always_copied(const struct sync *sync, const char *path, bool is_folder)
{
    return policy_includes(sync->policy, path, is_folder) || !text_is_utf8(path);
}

enum survey_result overlay_consider(struct sync *sync, struct node *folder, const char *path)
{
    if (sync->overlays.count >= MOUNTS_MAX || repositories_track_work(sync->repositories, path))
        return SURVEY_MIXED;
    if (is_always_copied(sync, path, true))
        return SURVEY_SMALL;

    AUTO_FREE char *cache = own_file(sync, path, "folders");
    AUTO_STRV struct strv masks = {0};
    AUTO_BUF struct buf lines = {0};

    if (!is_known_large(sync, cache, &masks)) {
        add_rules(sync, &lines);
        const enum survey_result result = survey_folder(sync, path, &lines, &masks);
        if (result != SURVEY_LARGE)
            return result;
        remember_large(cache, &lines, &masks);
    }
    folder->flags |= NODE_OVERLAY;
    strv_add(&sync->overlays, path);
    STRV_FOREACH(mask, &masks) {
        if (policy_sharing(sync->policy, mask, false, false) == SHARING_SECRET)
            strv_add(&sync->secrets, mask);
        strv_add(&sync->masks, mask);
    }
    strv_sort(&sync->masks);
    return SURVEY_LARGE;
}

/* To send a file costs more than to copy it, and one that is left out is in no `rm`'s way. */
static int64_t large_file_min(const struct sync *sync)
{
    return sync->options.mirrored ? FOLDER_BYTES_MIN : FILE_BYTES_MIN;
}

static bool is_large_file(struct sync *sync, const char *path, const struct stamp *stamp)
{
    return S_ISREG(stamp->mode) && stamp->size >= large_file_min(sync) &&
           policy_ignores(sync->policy, path, false) && !is_always_copied(sync, path, false);
}

bool overlay_takes_file(struct sync *sync, const struct node *node, const char *path,
                        const struct stamp now[SIDE_COUNT])
{
    if (sync->options.mirrored)
        return false;
    if (strv_contains(&sync->large_files, path))
        return true;
    if (!sync->surveying || now[SIDE_USER].size < FILE_BYTES_MIN || node->base[SIDE_SANDBOX].mode ||
        (now[SIDE_SANDBOX].mode && node->sharing == SHARING_SYNCED) ||
        sync->large_files.count >= MOUNTS_MAX || !is_large_file(sync, path, &now[SIDE_USER]))
        return false;
    strv_add(&sync->large_files, path);
    return true;
}

static void note_left_out(struct sync *sync, const char *path, const char *outcome)
{
    if (strv_contains(&sync->large_files, path) || sync->large_files.count >= MOUNTS_MAX)
        return;
    strv_add(&sync->large_files, path);
    if (sync->phase == SYNC_LIVE) {
        AUTO_FREE char *text = xasprintf("%s is large and ignored, so %s", path, outcome);
        sync_notify(sync, text);
    }
}

/* The outermost ignored folder that a path lies in, or NULL. */
static char *ignored_folder_of(struct sync *sync, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));

        if (policy_ignores(sync->policy, folder, true))
            return TAKE(folder);
    }
    return NULL;
}

/* It may be filling up, so a small one is weighed again in each pass that finds news in it. */
static bool has_grown_large(struct sync *sync, const char *folder)
{
    AUTO_STRV struct strv masks = {0};
    AUTO_BUF struct buf lines = {0};

    if (strv_contains(&sync->large_files, folder))
        return true;
    if (strv_contains(&sync->weighed, folder))
        return false;
    if (survey_folder(sync, folder, &lines, &masks) != SURVEY_LARGE) {
        strv_add(&sync->weighed, folder);
        return false;
    }
    note_left_out(sync, folder, "your new files in it are not sent to the sandbox");
    return true;
}

bool overlay_leaves_out(struct sync *sync, const struct node *node, const char *path,
                        const struct stamp now[SIDE_COUNT])
{
    if (!sync->options.mirrored || !S_ISREG(now[SIDE_USER].mode) || now[SIDE_SANDBOX].mode ||
        node_has_base(node) || node->hold || node->sharing != SHARING_SYNCED)
        return false;
    if (is_large_file(sync, path, &now[SIDE_USER])) {
        note_left_out(sync, path, "it is not sent to the sandbox");
        return true;
    }
    if (sync->surveying || is_always_copied(sync, path, false))
        return false;
    AUTO_FREE char *folder = ignored_folder_of(sync, path);
    return folder && has_grown_large(sync, folder);
}

/* With the user's modes, or the difference would pass for a change of the sandbox's. */
static int make_folders_above(const struct sync *sync, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        struct stamp users;

        if (replica_stat(&sync->sides[SIDE_USER], folder, &users) < 0 ||
            (S_ISDIR(users.mode) &&
             replica_put(&sync->sides[SIDE_SANDBOX], folder, &(struct content){.mode = users.mode},
                         NULL, NULL) < 0))
            return -1;
    }
    return 0;
}

/*
 * A whiteout in the upper layer hides that name in the lower one, whatever the user puts there
 * later. The sandbox cannot get rid of it: it cannot reach the layer but through the overlay, which
 * leaves a whiteout for whatever is removed.
 */
static int mask(struct sync *sync, const char *path)
{
    const struct replica *sandbox = &sync->sides[SIDE_SANDBOX];
    struct node *node = archive_find(&sync->archive, path, true);

    if (replica_remove(sandbox, path) < 0 || !node)
        return -1;
    if (policy_includes(sync->policy, path, false) && !policy_hides(sync->policy, path))
        return 0;
    node->sharing = SHARING_HIDDEN;
    for (; node->parent; node = node->parent)
        node->flags |= node->base[SIDE_SANDBOX].mode ? 0 : NODE_DIVERGED;
    return make_folders_above(sync, path) < 0 ? -1 : replica_whiteout(sandbox, path);
}

/*
 * The engine takes a mount's source by name and follows links, and it does so a while after the
 * survey. Meanwhile another sandbox on this folder can have its sync turn the source into a link to
 * a secret. A sync never moves an inode back to a name, so if the inode that is pinned here is
 * still there once the engine has mounted, then it is what the engine found. The pin also keeps its
 * number from being used again.
 */
static int pin_source(struct sync *sync, const char *path, mode_t type, struct error *error)
{
    struct pins *pins = &sync->pins;
    struct stat status;

    pins->items = xreallocarray(pins->items, pins->count + 1, sizeof *pins->items);
    struct pin *pin = &pins->items[pins->count++];
    *pin = (struct pin){path, replica_open_handle(&sync->sides[SIDE_USER], path)};
    if (fstat(pin->handle, &status) < 0 || (status.st_mode & S_IFMT) != type)
        return error_set(error, REPLACED, path);
    return 0;
}

int overlay_check_sources(struct sync *sync, struct error *error)
{
    for (size_t i = 0; i < sync->pins.count; i++) {
        const struct pin *pin = &sync->pins.items[i];
        struct stat then;
        struct stamp now;

        if (fstat(pin->handle, &then) < 0 ||
            replica_stat(&sync->sides[SIDE_USER], pin->path, &now) < 0 || now.inode != then.st_ino)
            return error_set(error, REPLACED, pin->path);
    }
    overlay_unpin(sync);
    return 0;
}

void overlay_unpin(struct sync *sync)
{
    for (size_t i = 0; i < sync->pins.count; i++)
        fd_close(&sync->pins.items[i].handle);
    free(sync->pins.items);
    sync->pins = (struct pins){0};
}

static int mount_folder(const struct sync *sync, struct spec *spec, const char *path,
                        struct error *error)
{
    AUTO_FREE char *lower = path_join(sync->sides[SIDE_USER].path, path);
    AUTO_FREE char *upper = path_join(sync->sides[SIDE_SANDBOX].path, path);
    AUTO_FREE char *target = path_join(sync->options.project->inside_root, path);
    AUTO_FREE char *work = own_file(sync, path, "work");

    /* This also shows that no link lies on the way, which the engine would follow. */
    if (replica_make_folder(&sync->sides[SIDE_SANDBOX], path) < 0)
        return error_errno(error, "cannot create %s", upper);
    if (!sync->options.overlays) {
        spec_mount(spec, MOUNT_BIND, lower, target, true);
        return 0;
    }
    spec_mount_overlay(spec, lower, upper, work, target);
    return file_make_scratch_folders(work, S_IRWXU, error);
}

int overlay_mount(struct sync *sync, struct spec *spec, struct error *error)
{
    STRV_FOREACH(path, &sync->overlays) {
        if (pin_source(sync, path, S_IFDIR, error) < 0 || mount_folder(sync, spec, path, error) < 0)
            return -1;
    }
    STRV_FOREACH(path, &sync->masks) {
        if (mask(sync, path) < 0)
            return error_errno(error, "cannot keep %s out of the sandbox", path);
    }
    STRV_FOREACH(path, &sync->large_files) {
        AUTO_FREE char *source = path_join(sync->sides[SIDE_USER].path, path);
        AUTO_FREE char *target = path_join(sync->options.project->inside_root, path);

        if (pin_source(sync, path, S_IFREG, error) < 0)
            return -1;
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
        struct weight weight = {0};

        if (!(node->flags & NODE_OVERLAY))
            weight = evict_below(sync, node);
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
