#include "workspace/changes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git_refs.h"
#include "workspace/settings_rules.h"

#define LISTING_MAX ((size_t)128 << 20)

enum {
    RUNNABLE_MAX = 100
};

struct walk {
    struct changes *changes;
    const struct baseline *baseline;
    struct strv queue;
    size_t entries_left;
    size_t bytes_left;
};

static bool holds_packages(const char *relative)
{
    AUTO_FREE char *framed = xasprintf("/%s/", relative);

    return strstr(framed, "/node_modules/") || strstr(framed, "/site-packages/") ||
           strstr(framed, "/__pycache__/");
}

/* The sandbox chooses how many paths there are, and how long. */
static void note(struct walk *walk, struct strv *list, size_t count_max, const char *path)
{
    const size_t size = strlen(path);

    if (list->count == count_max || size > walk->bytes_left) {
        walk->changes->partial = true;
        return;
    }
    walk->bytes_left -= size;
    strv_add(list, path);
}

/* Settings have a list of their own, so that a large build cannot crowd them out. */
static void note_file(struct walk *walk, const char *path, mode_t mode, bool written)
{
    struct changes *changes = walk->changes;

    if (settings_rules_is_listed(path_below(path, walk->baseline->work_tree)))
        note(walk, &changes->settings, CHANGES_FILES_MAX, path);
    if (written)
        note(walk, &changes->files, CHANGES_FILES_MAX, path);
    if (written && S_ISREG(mode) && (mode & S_IXUSR))
        note(walk, &changes->executables, CHANGES_FILES_MAX, path);
}

static bool has_changed(const struct walk *walk, const struct tree *tree, const char *folder)
{
    struct stat status;

    return tree_stat(tree, folder, &status) == 0 &&
           item_change_time(&status) >= walk->baseline->started_at;
}

/* A rename leaves the times of the files alone, and marks only the folder and its new parent. */
static bool may_be_moved_settings(const struct walk *walk, const struct tree *tree,
                                  const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);

    while (settings_rules_is_listed(path_below(folder, walk->baseline->work_tree))) {
        AUTO_FREE char *below = TAKE(folder);
        folder = path_parent(below);
        if (has_changed(walk, tree, below) && has_changed(walk, tree, folder))
            return true;
    }
    return false;
}

static void walk_entries(struct walk *walk, const char *folder, DIR *stream, bool moved)
{
    const bool skips_files = holds_packages(path_below(folder, walk->baseline->work_tree));

    for (const struct dirent *entry; (entry = readdir(stream));) {
        const char *name = entry->d_name;
        struct stat status = {.st_mode = DTTOIF((mode_t)entry->d_type)};

        if (walk->entries_left == 0) {
            walk->changes->partial = true;
            return;
        }
        walk->entries_left--;
        if (text_in(name, WORDS(".git", "HEAD")))
            note(walk, &walk->changes->repositories, SIZE_MAX, folder);
        if (text_in(name, WORDS(".", "..", ".git")) || (skips_files && entry->d_type == DT_REG))
            continue;
        if (entry->d_type != DT_DIR &&
            fstatat(dirfd(stream), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        const bool written = item_change_time(&status) >= walk->baseline->started_at;
        if (!S_ISDIR(status.st_mode) && (skips_files || !(written || moved)))
            continue;
        AUTO_FREE char *path = path_join(folder, name);
        if (S_ISDIR(status.st_mode))
            note(walk, &walk->queue, SIZE_MAX, path);
        else
            note_file(walk, path, status.st_mode, written);
    }
}

static void walk_folder(struct walk *walk, const struct tree *tree, const char *folder)
{
    struct stat status;

    if (strv_contains(&walk->baseline->masked, folder))
        return;
    if (tree_stat(tree, folder, &status) < 0) {
        walk->changes->partial |= errno == ENAMETOOLONG;
        return;
    }
    const bool changed = item_change_time(&status) >= walk->baseline->started_at;
    /* A folder that was closed before the session began stays closed. */
    if (!changed && (status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        return;
    walk->changes->folders_changed |= changed;

    DIR *stream = tree_open_stream(tree, folder);
    if (!stream)
        return;
    walk_entries(walk, folder, stream, may_be_moved_settings(walk, tree, folder));
    closedir(stream);
}

void changes_find(struct changes *changes, const struct baseline *baseline, const struct tree *tree,
                  size_t entries_max)
{
    struct walk walk = {
        .changes = changes,
        .baseline = baseline,
        .entries_left = entries_max,
        .bytes_left = CHANGES_PATH_BYTES_MAX,
    };

    strv_add(&walk.queue, baseline->work_tree);
    while (walk.queue.count > 0 && walk.entries_left > 0) {
        AUTO_STRV struct strv level = walk.queue;
        walk.queue = (struct strv){0};
        for (size_t i = 0; i < level.count && walk.entries_left > 0; i++)
            walk_folder(&walk, tree, level.items[i]);
    }
    changes->partial |= walk.entries_left == 0;
    strv_free(&walk.queue);
    strv_sort(&changes->executables);
}

/* Whether the nearest folder that still exists above `path` changed during the session. */
static bool may_be_removed(const struct git_view *view, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    struct stat status;

    while (tree_stat(view->tree, folder, &status) < 0) {
        if (!tree_root_of(view->tree, folder))
            return false;
        AUTO_FREE char *below = TAKE(folder);
        folder = path_parent(below);
    }
    return item_change_time(&status) >= view->baseline->started_at;
}

/* `tracked` holds paths that each end with a NUL, as does every listing below. */
static int64_t count_removed(const struct git_view *view, const struct buf *tracked)
{
    AUTO_FREE char *last_folder = NULL;
    bool suspect = false;
    int64_t removed = 0;

    for (struct reader paths = reader_over(tracked->data, tracked->length);
         paths.left > 0 && !paths.failed;) {
        AUTO_FREE char *path = path_join(view->baseline->work_tree, reader_string(&paths));
        AUTO_FREE char *folder = path_parent(path);
        if (!text_equal(folder, last_folder))
            suspect = may_be_removed(view, path);
        alloc_replace(&last_folder, folder);
        removed += suspect && !tree_has(view->tree, path);
    }
    return removed;
}

/* Sorted. */
static void list_ignored(const struct changes *changes, struct git_view *view, struct strv *ignored)
{
    AUTO_BUF struct buf input = {0}, output = {.max = LISTING_MAX};
    struct error error;

    STRV_FOREACH(path, &changes->files) {
        buf_add_text(&input, "./"); /* or a leading colon would be magic */
        buf_add_string(&input, path_below(path, view->baseline->work_tree));
    }
    if (input.length > 0)
        git_view_run(view, &input, &output, WORDS("check-ignore", "--no-index", "--stdin", "-z"),
                     &error);
    for (struct reader paths = reader_over(output.data, output.length);
         paths.left > 0 && !paths.failed;) {
        const char *path = text_after(reader_string(&paths), "./");
        if (path)
            strv_add(ignored, path);
    }
    strv_sort(ignored);
}

/* Sorted. */
static void list_common(const struct buf *listing, const struct strv *sorted, struct strv *common)
{
    for (struct reader paths = reader_over(listing->data, listing->length);
         paths.left > 0 && !paths.failed;) {
        const char *path = reader_string(&paths);
        if (strv_sorted_contains(sorted, path))
            strv_add(common, path);
    }
    strv_sort(common);
}

void changes_describe_files(const struct changes *changes, struct git_view *view, cJSON *event)
{
    const char *head = git_refs_find(&view->baseline->refs, "HEAD");
    AUTO_STRV struct strv ignored = {0}, tracked_anyway = {0}, runnable = {0};
    AUTO_BUF struct buf tracked = {.max = LISTING_MAX};
    struct error error;

    list_ignored(changes, view, &ignored);
    if (head && (changes->folders_changed || ignored.count > 0))
        git_view_run(view, NULL, &tracked, WORDS("ls-tree", "-r", "-z", "--name-only", head),
                     &error);
    list_common(&tracked, &ignored, &tracked_anyway);

    int64_t changed = count_removed(view, &tracked);
    STRV_FOREACH(path, &changes->files) {
        const char *relative = path_below(path, view->baseline->work_tree);
        const bool counts = !strv_sorted_contains(&ignored, relative) ||
                            strv_sorted_contains(&tracked_anyway, relative);
        const bool is_build_file = settings_rules_is_build_file(relative);

        if (!tree_has(view->tree, path)) /* set aside */
            continue;
        changed += counts;
        /* The sandbox can edit .gitignore, so it does not hide the top folder's build files. */
        if (runnable.count < RUNNABLE_MAX &&
            (counts ? is_build_file || strv_sorted_contains(&changes->executables, path)
                    : is_build_file && !strchr(relative, '/')))
            strv_add(&runnable, relative);
    }
    strv_sort(&runnable);
    json_set_integer(event, "changed", changed);
    json_set_texts(event, "runnable", strv_array(&runnable));
    if (changes->partial || tracked.overflowed)
        json_set_flag(event, "partial", true);
}

void changes_describe_commits(const struct strv *refs, struct git_view *view, cJSON *event)
{
    AUTO_BUF struct buf input = {0}, output = {.max = LISTING_MAX};
    AUTO_STRV struct strv commits = {0};
    struct error ignored;

    STRV_FOREACH(ref, refs) {
        if ((text_starts(ref, "HEAD ") || text_starts(ref, "refs/heads/")) &&
            !strv_sorted_contains(&view->baseline->refs, ref))
            buf_printf(&input, "%s\n", git_refs_object(ref));
    }
    if (input.length > 0) {
        git_view_list_launch(view, "^", &input);
        git_view_run(view, &input, &output,
                     WORDS("rev-list", "--ignore-missing", "--date-order", "--stdin"), &ignored);
        strv_split(&commits, buf_text(&output), "\n");
    }
    json_set_integer(event, "commits", (int64_t)commits.count);
    if (commits.count > 0) {
        json_set_text(event, "first_commit", commits.items[commits.count - 1]);
        json_set_text(event, "last_commit", commits.items[0]);
    }
}

void changes_free(struct changes *changes)
{
    strv_free(&changes->files);
    strv_free(&changes->executables);
    strv_free(&changes->settings);
    strv_free(&changes->repositories);
}
