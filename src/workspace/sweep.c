#include "workspace/sweep.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git_folder.h"
#include "workspace/git_layout.h"
#include "workspace/sweep_file.h"
#include "workspace/sweep_index.h"
#include "workspace/sweep_references.h"

#define TOO_DEEP "it lies too deep to be checked"

enum {
    DEPTH_MAX = 32, /* of repositories, includes and folders within each other */
};

/* NOLINTBEGIN(misc-no-recursion): repositories nest, and enter() bounds the depth */

static void sweep_work_tree(struct sweep *sweep, const char *folder, int depth);
static void sweep_git_dir(struct sweep *sweep, const char *git_dir, int depth);
static void sweep_repository(struct sweep *sweep, const char *git_dir, const char *work_tree,
                             int depth);

/* Whether to look at a place: once in each run, and within the limits. */
static bool enter(struct sweep *sweep, const char *what, const char *path, int depth)
{
    AUTO_ITEM struct item mark = {.path = xasprintf("%s %s", what, path)};
    AUTO_ITEM struct item place = {0};

    if (snapshot_find(&sweep->visited, mark.path))
        return false;
    if (++sweep->places > SWEEP_PLACES_MAX) {
        sweep->overwhelmed = true;
        return false;
    }
    if (depth > DEPTH_MAX) {
        if (sweep->keeper && item_read(&place, sweep->tree, path, 0))
            sweep_set_aside(sweep, &place, TOO_DEEP);
        return false;
    }
    snapshot_put(&sweep->visited, &mark);
    return true;
}

static bool has(const struct sweep *sweep, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    watch_path(sweep->watch, path);
    return tree_has(sweep->tree, path);
}

/* Checks each link on the way. Returns where the path leads within the tree, or NULL. */
static char *follow(struct sweep *sweep, const char *path)
{
    AUTO_STRV struct strv links = {0};

    watch_path(sweep->watch, path);
    AUTO_FREE char *target = tree_follow(sweep->tree, path, &links);
    STRV_FOREACH(link, &links) {
        AUTO_ITEM struct item item = {0};
        if (!sweep_file(sweep, link, METADATA_FOLDER, &item))
            return NULL;
    }
    return TAKE(target);
}

static void sweep_config(struct sweep *sweep, const char *named)
{
    AUTO_FREE char *path = follow(sweep, named);
    AUTO_ITEM struct item file = {0};

    if (path && sweep_file(sweep, path, METADATA_CONFIG, &file) && !sweep->keeper)
        sweep_references_learn_file(sweep, &file, named);
}

static void sweep_entry(struct sweep *sweep, const char *git_dir, const char *name,
                        enum metadata_kind kind)
{
    AUTO_FREE char *path = path_join(git_dir, name);
    AUTO_ITEM struct item item = {0};

    if (kind == METADATA_CONFIG)
        sweep_config(sweep, path);
    else
        sweep_file(sweep, path, kind, &item);
}

/* Returns the real folder and its entries, or NULL. */
static char *list_folder(struct sweep *sweep, const char *named, struct strv *names, int depth)
{
    AUTO_FREE char *folder = follow(sweep, named);

    if (!folder || !tree_has_folder(sweep->tree, folder) || !enter(sweep, "list", folder, depth))
        return NULL;
    watch_folder(sweep->watch, folder);
    tree_list(sweep->tree, folder, names);
    return TAKE(folder);
}

static void sweep_hooks(struct sweep *sweep, const char *named, bool held, int depth)
{
    AUTO_STRV struct strv names = {0};
    AUTO_FREE char *folder = list_folder(sweep, named, &names, depth);

    if (!folder)
        return;
    /* A link to a folder of the work tree, which checkouts must be able to change. */
    if (!text_equal(folder, named) && !strstr(folder, "/.git/") && !sweep->keeper)
        strv_add_unique(&sweep->baseline->hook_dirs, folder);
    if (!strstr(folder, "/.git/") && strv_contains(&sweep->baseline->hook_dirs, folder))
        return;
    held = held || sweep_hold_folder(sweep, folder);
    STRV_FOREACH(name, &names) {
        AUTO_FREE char *path = path_join(folder, name);
        AUTO_ITEM struct item hook = {0};
        struct stat status;

        if (text_ends(name, ".sample") || tree_stat(sweep->tree, path, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode))
            sweep_hooks(sweep, path, held, depth + 1);
        else if (held)
            sweep_accept(sweep, path);
        else if (enter(sweep, "hook", path, 0))
            sweep_file(sweep, path, METADATA_HOOK, &hook);
        if (S_ISLNK(status.st_mode) && !sweep->keeper) {
            AUTO_FREE char *script = tree_follow(sweep->tree, path, NULL);
            if (script)
                strv_add_unique(&sweep->referenced, script);
        }
    }
}

/* A submodule's name may have slashes, so its git folder lies at any depth. */
static void sweep_modules(struct sweep *sweep, const char *named, int depth)
{
    AUTO_STRV struct strv names = {0};
    AUTO_FREE char *folder = list_folder(sweep, named, &names, depth);

    const bool has_head = strv_contains(&names, "HEAD");
    /* Git puts no submodule into another's folder, but does look past a HEAD that is a decoy. */
    const bool is_git_dir = has_head && !text_equal(path_name(folder), "modules") &&
                            git_folder_is_sound(sweep->tree, folder);

    if (has_head)
        sweep_git_dir(sweep, folder, depth);
    STRV_FOREACH(name, &names) {
        AUTO_FREE char *path = path_join(folder, name);
        if (!is_git_dir ||
            (!text_in(name, WORDS("objects", "refs", "logs", "hooks", "lfs", "worktrees")) &&
             tree_has_folder(sweep->tree, path)))
            sweep_modules(sweep, path, depth + 1);
    }
}

static bool was_made_inside(const struct sweep *sweep, const char *git_dir)
{
    AUTO_FREE char *path = path_join(git_dir, "gitdir");
    AUTO_ITEM struct item back = {0};

    return item_read(&back, sweep->tree, path, ITEM_SIZE_MAX) &&
           path_below(buf_text(&back.data), sweep->baseline->inside_root);
}

static void sweep_worktrees(struct sweep *sweep, const char *named, int depth)
{
    AUTO_STRV struct strv names = {0};
    AUTO_FREE char *folder = list_folder(sweep, named, &names, depth);

    STRV_FOREACH(name, &names) {
        AUTO_FREE char *entry = path_join(folder, name);
        AUTO_FREE char *git_dir = follow(sweep, entry);
        if (!git_dir || !tree_has_folder(sweep->tree, git_dir))
            continue;
        /* The sandbox's own are left to a later sweep, so that it can still remove them. */
        if (was_made_inside(sweep, git_dir) && !sweep->keeper)
            continue;
        /* The host's are held whole: from inside they look abandoned, and git would prune them. */
        if (!sweep_hold_folder(sweep, git_dir))
            sweep_git_dir(sweep, git_dir, depth + 1);
    }
}

/* Git still reads a remote that its config lacks from a file in these folders. */
static void sweep_remote_files(struct sweep *sweep, const char *git_dir, int depth)
{
    for (const char *const *kind = WORDS("remotes", "branches"); *kind; kind++) {
        AUTO_STRV struct strv names = {0};
        AUTO_FREE char *named = path_join(git_dir, *kind);
        AUTO_FREE char *folder = list_folder(sweep, named, &names, depth);

        STRV_FOREACH(name, &names) {
            AUTO_FREE char *path = path_join(folder, name);
            if (!text_ends(name, ".sample") && !tree_has_folder(sweep->tree, path) &&
                enter(sweep, "remote", path, 0))
                sweep_entry(sweep, folder, name, METADATA_REMOTE);
        }
    }
}

/* The index's names count from core.worktree, wherever the `.git` that led git here lies. */
static void sweep_claims(struct sweep *sweep, const char *git_dir, int depth)
{
    AUTO_STRV struct strv claims = {0};

    for (const char *const *name = WORDS("config", "config.worktree"); *name; name++) {
        AUTO_FREE char *path = path_join(git_dir, *name);
        AUTO_ITEM struct item now = {0};

        item_read(&now, sweep->tree, path, ITEM_SIZE_MAX);
        git_folder_list_claims(snapshot_find(&sweep->baseline->metadata, path), &claims);
        git_folder_list_claims(&now, &claims);
    }
    STRV_FOREACH(claim, &claims) {
        AUTO_FREE char *named = path_normalize(git_dir, claim);
        if (!enter(sweep, git_dir, named, 0))
            continue;
        AUTO_FREE char *work_tree = follow(sweep, named);
        sweep_repository(sweep, git_dir, work_tree ? work_tree : named, depth);
    }
}

static void sweep_git_dir(struct sweep *sweep, const char *git_dir, int depth)
{
    const struct baseline *baseline = sweep->baseline;
    AUTO_FREE char *hooks = path_join(git_dir, "hooks");
    AUTO_FREE char *modules = path_join(git_dir, "modules");
    AUTO_FREE char *worktrees = path_join(git_dir, "worktrees");
    const bool is_common = text_equal(git_dir, baseline->common_dir);

    if (!enter(sweep, "git", git_dir, depth))
        return;
    sweep_entry(sweep, git_dir, "commondir", METADATA_COMMONDIR);
    sweep_entry(sweep, git_dir, "config", METADATA_CONFIG);
    sweep_entry(sweep, git_dir, "config.worktree", METADATA_CONFIG);
    sweep_entry(sweep, git_dir, "gitdir", METADATA_BACKLINK);
    if (is_common)
        sweep_entry(sweep, git_dir, "objects/info/alternates", METADATA_ALTERNATES);
    sweep_hooks(sweep, hooks, false, depth);
    sweep_remote_files(sweep, git_dir, depth);
    /* From a linked worktree the others are masked. Else they get pins before submodules do. */
    if (!is_common || text_equal(baseline->git_dir, baseline->common_dir))
        sweep_worktrees(sweep, worktrees, depth);
    sweep_modules(sweep, modules, depth);
    sweep_claims(sweep, git_dir, depth);

    AUTO_FREE char *above = path_parent(git_dir);
    if (text_equal(path_name(above), "worktrees") && has(sweep, git_dir, "commondir")) {
        AUTO_FREE char *common_dir = path_parent(above);
        sweep_git_dir(sweep, common_dir, depth);
    }
}

static void sweep_index(struct sweep *sweep, const char *git_dir, const char *name,
                        const char *work_tree, int depth)
{
    AUTO_FREE char *named = path_join(git_dir, name);
    AUTO_FREE char *path = follow(sweep, named);
    AUTO_ITEM struct item index = {0};

    if (!path || !item_read(&index, sweep->tree, path, 0) || !S_ISREG(index.mode))
        return;
    if (!sweep_index_read(sweep, git_dir, &index)) {
        if (sweep->keeper)
            sweep_set_aside(
                sweep, &index,
                "it names repositories that cannot be checked; `git reset` makes a new one");
        else
            sweep->overwhelmed = true;
        return;
    }
    for (struct reader links = reader_over(index.data.data, index.data.length); links.left > 0;) {
        AUTO_FREE char *folder = path_normalize(work_tree, reader_string(&links));
        if (tree_root_of(sweep->tree, folder))
            sweep_work_tree(sweep, folder, depth + 1);
    }
}

static void sweep_repository(struct sweep *sweep, const char *git_dir, const char *work_tree,
                             int depth)
{
    AUTO_STRV struct strv names = {0};

    sweep_git_dir(sweep, git_dir, depth);
    AUTO_FREE char *index = path_join(git_dir, "index");
    watch_path(sweep->watch, index);
    tree_list(sweep->tree, git_dir, &names);
    STRV_FOREACH(name, &names) {
        if (!text_starts(name, "sharedindex."))
            continue;
        if (!sweep->keeper)
            sweep->baseline->indirect_index = true;
        sweep_index(sweep, git_dir, name, work_tree, depth);
    }
    sweep_index(sweep, git_dir, "index", work_tree, depth);
}

/* Git tries the folder itself as a repository when its `.git` is missing or broken. */
static void sweep_bare(struct sweep *sweep, const char *folder, int depth)
{
    AUTO_FREE char *head = path_join(folder, "HEAD");
    AUTO_ITEM struct item item = {0};

    if (!has(sweep, folder, "HEAD") ||
        !(has(sweep, folder, "commondir") ||
          (has(sweep, folder, "objects") && has(sweep, folder, "refs"))))
        return;
    if (!sweep->keeper)
        sweep_accept(sweep, head);
    /* In a work tree, `config` and `hooks` may be the project's own files. */
    if (sweep->trusts_old || snapshot_find(&sweep->baseline->metadata, head))
        sweep_git_dir(sweep, folder, depth);
    else if (item_read(&item, sweep->tree, head, 0))
        sweep_set_aside(sweep, &item, "it makes git take the folder for a repository of its own");
}

static void sweep_work_tree(struct sweep *sweep, const char *folder, int depth)
{
    AUTO_FREE char *dot_git = path_join(folder, ".git");
    AUTO_ITEM struct item pointer = {0};

    watch_path(sweep->watch, dot_git);
    if (!tree_has_folder(sweep->tree, folder) || !enter(sweep, "work", folder, depth))
        return;
    sweep_bare(sweep, folder, depth);
    AUTO_FREE char *git_dir = follow(sweep, dot_git);
    if (git_dir && !tree_has_folder(sweep->tree, git_dir)) {
        AUTO_FREE char *file = TAKE(git_dir);
        AUTO_FREE char *named = sweep_file(sweep, file, METADATA_POINTER, &pointer)
                                    ? git_layout_pointer(buf_text(&pointer.data))
                                    : NULL;
        AUTO_FREE char *target = named ? path_normalize(folder, named) : NULL;
        git_dir = target ? follow(sweep, target) : NULL;
    }
    if (git_dir && tree_has_folder(sweep->tree, git_dir))
        sweep_repository(sweep, git_dir, folder, depth);
}

/* NOLINTEND(misc-no-recursion) */

static void sweep_own_repository(struct sweep *sweep)
{
    const struct baseline *baseline = sweep->baseline;

    sweep_repository(sweep, baseline->git_dir, baseline->work_tree, 0);
    if (!text_equal(baseline->git_dir, baseline->common_dir)) {
        AUTO_FREE char *main_work_tree = path_parent(baseline->common_dir);
        sweep_repository(sweep, baseline->common_dir, main_work_tree, 0);
    }
}

/* A folder there is a repository like any other; a link or a pointer could lead anywhere. */
static void sweep_remote_path(struct sweep *sweep, const char *named)
{
    AUTO_FREE char *path = follow(sweep, named);
    AUTO_ITEM struct item file = {0};

    if (!path || !item_read(&file, sweep->tree, path, ITEM_SIZE_MAX))
        return;
    AUTO_FREE char *target = git_layout_pointer(buf_text(&file.data));
    item_free(&file);
    if (target)
        sweep_file(sweep, path, METADATA_REMOTE, &file);
}

void sweep_run(struct sweep *sweep, const struct strv *strays)
{
    const struct baseline *baseline = sweep->baseline;
    AUTO_FREE char *folder = xstrdup(baseline->workdir);

    snapshot_free(&sweep->visited);
    sweep->places = 0;
    sweep->overwhelmed = sweep->has_unpinned = sweep->trusts_old = false;
    if (baseline->git_dir)
        sweep_own_repository(sweep);
    /* The user's own shell stands in one of these. */
    while (path_below(folder, baseline->work_tree)) {
        AUTO_FREE char *below = TAKE(folder);
        sweep_work_tree(sweep, below, 0);
        folder = path_parent(below);
    }
    STRV_FOREACH(path, &baseline->remote_paths)
        sweep_remote_path(sweep, path);
    /* By index, since learning from one include adds those that it names. */
    for (size_t i = 0; i < baseline->includes.count && i < SWEEP_PLACES_MAX; i++)
        sweep_config(sweep, baseline->includes.items[i]);
    sweep->trusts_old = true;
    for (size_t i = 0; strays && i < strays->count; i++)
        sweep_work_tree(sweep, strays->items[i], 0);
    if (sweep->overwhelmed && sweep->keeper)
        aside_give_up(sweep->keeper, baseline->work_tree,
                      "it holds more git metadata than can be checked");
}

void sweep_free(struct sweep *sweep)
{
    strv_free(&sweep->pins);
    strv_free(&sweep->referenced);
    snapshot_free(&sweep->visited);
    snapshot_free(&sweep->cleared);
    snapshot_free(&sweep->indexes);
}
