#include "workspace/changes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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
};

static bool holds_packages(const char *relative)
{
    AUTO_FREE char *framed = xasprintf("/%s/", relative);

    return strstr(framed, "/node_modules/") || strstr(framed, "/site-packages/") ||
           strstr(framed, "/__pycache__/");
}

static void note_file(struct walk *walk, const char *folder, const char *name, mode_t mode)
{
    struct changes *changes = walk->changes;

    if (changes->files.count == CHANGES_FILES_MAX) {
        changes->partial = true;
        return;
    }
    strv_add_owned(&changes->files, path_join(folder, name));
    if (S_ISREG(mode) && (mode & S_IXUSR))
        strv_add_owned(&changes->executables, path_join(folder, name));
}

static void note_moved(struct changes *changes, const char *folder, const char *name)
{
    if (changes->moved.count == CHANGES_FILES_MAX)
        changes->partial = true;
    else
        strv_add_owned(&changes->moved, path_join(folder, name));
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
            strv_add(&walk->changes->repositories, folder);
        if (text_in(name, WORDS(".", "..", ".git")) || (skips_files && entry->d_type == DT_REG))
            continue;
        if (entry->d_type != DT_DIR &&
            fstatat(dirfd(stream), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISDIR(status.st_mode))
            strv_add_owned(&walk->queue, path_join(folder, name));
        else if (!skips_files && item_change_time(&status) >= walk->baseline->started_at)
            note_file(walk, folder, name, status.st_mode);
        else if (!skips_files && moved)
            note_moved(walk->changes, folder, name);
    }
}

static void walk_folder(struct walk *walk, const struct tree *tree, const char *folder)
{
    struct stat status;

    if (strv_contains(&walk->baseline->masked, folder) || tree_stat(tree, folder, &status) < 0) {
        walk->changes->partial |= errno == ENAMETOOLONG;
        return;
    }
    const bool changed = item_change_time(&status) >= walk->baseline->started_at;
    /* A folder that was closed before the session began stays closed. */
    if (!changed && (status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        return;
    walk->changes->folders_changed |= changed;

    AUTO_CLOSE int fd = tree_open(tree, folder, O_RDONLY | O_DIRECTORY);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return;
    fd_take(&fd);
    walk_entries(walk, folder, stream, may_be_moved_settings(walk, tree, folder));
    closedir(stream);
}

void changes_find(struct changes *changes, const struct baseline *baseline, const struct tree *tree,
                  size_t entries_max)
{
    struct walk walk = {.changes = changes, .baseline = baseline, .entries_left = entries_max};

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

static int compare_text(const void *text, const void *slot)
{
    return strcmp(text, *(const char *const *)slot);
}

static bool is_listed(const struct strv *sorted, const char *text)
{
    return bsearch(text, strv_array(sorted), sorted->count, sizeof(char *), compare_text);
}

/* Runs git for a sorted list of NUL-terminated paths, which is empty if it fails. */
static void list_paths(struct git_view *view, const struct buf *input, const char *const *arguments,
                       struct strv *paths)
{
    AUTO_BUF struct buf output = {.max = LISTING_MAX};
    struct error ignored;

    git_view_run(view, input, &output, arguments, &ignored);
    for (struct reader reader = reader_over(output.data, output.length);
         reader.left > 0 && !reader.failed;)
        strv_add(paths, reader_string(&reader));
    strv_sort(paths);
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

static int64_t count_removed(const struct git_view *view, const struct strv *tracked)
{
    AUTO_FREE char *last_folder = NULL;
    bool suspect = false;
    int64_t removed = 0;

    STRV_FOREACH(relative, tracked) {
        AUTO_FREE char *path = path_join(view->baseline->work_tree, relative);
        AUTO_FREE char *folder = path_parent(path);
        if (!text_equal(folder, last_folder))
            suspect = may_be_removed(view, path);
        alloc_replace(&last_folder, folder);
        removed += suspect && !tree_has(view->tree, path);
    }
    return removed;
}

static void list_ignored(const struct changes *changes, struct git_view *view, struct strv *ignored)
{
    AUTO_BUF struct buf input = {0};

    STRV_FOREACH(path, &changes->files) {
        buf_add_text(&input, "./"); /* or a leading colon would be magic */
        buf_add_string(&input, path_below(path, view->baseline->work_tree));
    }
    if (input.length > 0)
        list_paths(view, &input, WORDS("check-ignore", "--no-index", "--stdin", "-z"), ignored);
}

void changes_describe_files(const struct changes *changes, struct git_view *view, cJSON *event)
{
    const char *head = git_refs_find(&view->baseline->refs, "HEAD");
    AUTO_STRV struct strv tracked = {0}, ignored = {0}, runnable = {0};

    list_ignored(changes, view, &ignored);
    if (head && (changes->folders_changed || ignored.count > 0))
        list_paths(view, NULL, WORDS("ls-tree", "-r", "-z", "--name-only", head), &tracked);

    int64_t changed = count_removed(view, &tracked);
    STRV_FOREACH(path, &changes->files) {
        const char *relative = path_below(path, view->baseline->work_tree);
        AUTO_FREE char *as_asked = xasprintf("./%s", relative);
        const bool counts = !is_listed(&ignored, as_asked) || is_listed(&tracked, relative);
        const bool is_build_file = settings_rules_is_build_file(relative);

        if (!tree_has(view->tree, path)) /* set aside */
            continue;
        changed += counts;
        /* The sandbox can edit .gitignore, so it does not hide the top folder's build files. */
        if (runnable.count < RUNNABLE_MAX &&
            (counts ? is_build_file || is_listed(&changes->executables, path)
                    : is_build_file && !strchr(relative, '/')))
            strv_add(&runnable, relative);
    }
    strv_sort(&runnable);
    json_set_integer(event, "changed", changed);
    json_set_texts(event, "runnable", strv_array(&runnable));
    if (changes->partial)
        json_set_flag(event, "partial", true);
}

void changes_describe_commits(const struct strv *refs, struct git_view *view, cJSON *event)
{
    AUTO_BUF struct buf input = {0}, output = {.max = LISTING_MAX};
    AUTO_STRV struct strv commits = {0};
    struct error ignored;

    STRV_FOREACH(ref, refs) {
        if ((text_starts(ref, "HEAD ") || text_starts(ref, "refs/heads/")) &&
            !is_listed(&view->baseline->refs, ref))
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
    strv_free(&changes->moved);
    strv_free(&changes->repositories);
}
