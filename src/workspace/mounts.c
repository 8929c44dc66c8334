#include "workspace/mounts.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git.h"

#define EMPTY_FOLDER "size=4k,mode=755"
#define SCRATCH_FOLDER "exec,mode=1777"

static bool is_linked_worktree(const struct project *project)
{
    return !text_equal(project->git_dir, project->git_common_dir);
}

static char *inside_path(const struct project *project, const char *path)
{
    const char *relative = path_below(path, project->work_tree);

    if (relative)
        return path_join(project->inside_root, relative);
    AUTO_FREE char *common_dir =
        path_normalize(project->inside_git_dir, is_linked_worktree(project) ? "../.." : ".");
    return path_join(common_dir, path_below(path, project->git_common_dir));
}

static void mount_over(const struct workspace_mounts *mounts, const char *path,
                       enum mount_kind kind, const char *source, bool read_only)
{
    AUTO_FREE char *target = inside_path(mounts->project, path);

    spec_mount(mounts->spec, kind, source, target, read_only);
}

static void mount_self(const struct workspace_mounts *mounts, const char *path, bool read_only)
{
    mount_over(mounts, path, MOUNT_BIND, path, read_only);
}

void workspace_mounts_pin(const struct workspace_mounts *mounts, const struct strv *pins)
{
    STRV_FOREACH(path, pins) {
        if (!baseline_is_masked(mounts->baseline, path))
            mount_self(mounts, path, true);
    }
}

/* The common folder must be writable for git to lock packed-refs. */
static void hide_siblings(const struct workspace_mounts *mounts)
{
    const struct project *project = mounts->project;
    AUTO_FREE char *worktrees = path_parent(project->git_dir);

    mount_over(mounts, worktrees, MOUNT_TMPFS, EMPTY_FOLDER, false);
    mount_self(mounts, project->git_dir, false);
    for (const char *const *name = WORDS("HEAD", "index"); *name; name++) {
        AUTO_FREE char *path = path_join(project->git_common_dir, *name);
        struct stat status;
        if (tree_stat(mounts->tree, path, &status) == 0 && S_ISREG(status.st_mode))
            mount_self(mounts, path, true);
    }
}

static int mount_git(const struct workspace_mounts *mounts, struct error *error)
{
    const struct project *project = mounts->project;

    if (!project->git_dir || project->url || mounts->config->workspace.clone)
        return 0;
    mount_self(mounts, project->git_common_dir, false); /* a mount point cannot be renamed */
    if (is_linked_worktree(project))
        hide_siblings(mounts);

    /* Only a folder that exists can be held read-only. Git shows it nowhere. */
    AUTO_FREE char *hooks = path_join(project->git_common_dir, "hooks");
    if (!mounts->session || tree_has(mounts->tree, hooks))
        return 0;
    AUTO_CLOSE int made = tree_make_folder(mounts->tree, hooks);
    return made < 0 ? error_errno(error, "cannot create %s", hooks) : 0;
}

/* Adds the paths that a pattern relative to the work tree stands for, with links followed. */
static void expand(const struct workspace_mounts *mounts, const char *pattern, struct strv *paths)
{
    AUTO_STRV struct strv parts = {0}, reached = {0};

    strv_split(&parts, pattern, "/");
    strv_add(&reached, mounts->project->work_tree);
    STRV_FOREACH(part, &parts) {
        AUTO_STRV struct strv folders = reached;
        reached = (struct strv){0};
        STRV_FOREACH(folder, &folders) {
            AUTO_STRV struct strv names = {0};
            if (strpbrk(part, "*?["))
                tree_list(mounts->tree, folder, &names);
            else
                strv_add(&names, part);
            STRV_FOREACH(name, &names) {
                AUTO_FREE char *path = path_join(folder, name);
                const bool fits = text_equal(name, part) || fnmatch(part, name, 0) == 0;
                char *target = fits ? tree_follow(mounts->tree, path, NULL) : NULL;
                if (target)
                    strv_add_owned(&reached, target);
            }
        }
    }
    STRV_FOREACH(path, &reached) {
        if (path_below(path, mounts->project->work_tree) &&
            !text_equal(path, mounts->project->work_tree))
            strv_add(paths, path);
    }
}

/* Renaming a folder above a mask would carry the secret away from the next session's mask. */
static void hold_parents(const struct workspace_mounts *mounts, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    while (!text_equal(folder, tree_root_of(mounts->tree, path)->path)) {
        AUTO_FREE char *below = TAKE(folder);
        mount_self(mounts, below, false);
        folder = path_parent(below);
    }
}

static void hide(const struct workspace_mounts *mounts, const char *path)
{
    AUTO_ITEM struct item item = {0};

    if (baseline_is_masked(mounts->baseline, path) || !item_read(&item, mounts->tree, path, 0))
        return;
    hold_parents(mounts, path);
    /* Git passes over a device, where it would commit an empty file. */
    if (S_ISDIR(item.mode))
        mount_over(mounts, path, MOUNT_TMPFS, EMPTY_FOLDER, true);
    else
        mount_over(mounts, path, MOUNT_BIND, "/dev/null", true);
    strv_add(&mounts->baseline->masked, path);
    snapshot_put(mounts->hidden, &item);
}

static int find_own(const struct workspace_mounts *mounts, const char *path, struct strv *paths,
                    struct error *error)
{
    AUTO_STRV struct strv links = {0};
    AUTO_FREE char *followed = tree_follow(mounts->tree, path, &links);
    AUTO_FREE char *real = realpath(path, NULL);
    const struct tree_root *root = real ? tree_root_of(mounts->tree, real) : NULL;

    if (links.count > 0)
        return error_set(error,
                         "%s is reached through the link %s, which the sandbox could point "
                         "elsewhere; name its real path",
                         path, links.items[0]);
    if (root && text_equal(root->path, real))
        return error_set(error,
                         "%s cannot be both the workspace and claude-sandbox's own folder; "
                         "use a subfolder",
                         real);
    if (root)
        strv_add(paths, real);
    return 0;
}

/* Logs, state and settings of our own that lie in the workspace. */
static int find_own_files(const struct workspace_mounts *mounts, struct strv *paths,
                          struct error *error)
{
    AUTO_STRV struct strv own = {0};

    strv_add_owned(&own, path_state(NULL));
    strv_add_owned(&own, path_config(NULL));
    if (mounts->session)
        strv_add_owned(&own, path_parent(mounts->session->log_folder));
    else if (mounts->config->monitor.log_dir)
        strv_add(&own, mounts->config->monitor.log_dir);
    if (mounts->config->user_file)
        strv_add(&own, mounts->config->user_file);

    AUTO_FREE char *config_folder = path_config(NULL);
    if (mounts->session && tree_root_of(mounts->tree, config_folder)) {
        AUTO_CLOSE int made = tree_make_folder(mounts->tree, config_folder);
        if (made < 0)
            return error_errno(error, "cannot create %s", config_folder);
    }
    STRV_FOREACH(path, &own) {
        if (find_own(mounts, path, paths, error) < 0)
            return -1;
    }
    return 0;
}

static int add_masks(const struct workspace_mounts *mounts, struct error *error)
{
    AUTO_STRV struct strv paths = {0};

    if (find_own_files(mounts, &paths, error) < 0)
        return -1;
    STRV_FOREACH(pattern, &mounts->config->workspace.hide)
        expand(mounts, pattern, &paths);
    if (paths.count > WORKSPACE_MASKS_MAX)
        return error_set(error, "workspace.hide matches over %d paths; hide their folder instead",
                         WORKSPACE_MASKS_MAX);
    strv_sort(&paths); /* a folder before what is in it */
    STRV_FOREACH(path, &paths)
        hide(mounts, path);
    return 0;
}

static bool is_ignored(const struct project *project, const char *path)
{
    const struct git_call call = {
        .git_dir = project->git_dir,
        .work_tree = project->work_tree,
        .as_user = true,
    };
    AUTO_FREE char *relative = xasprintf("./%s", path_below(path, project->work_tree));
    struct error ignored;

    return git_run(&call, WORDS("check-ignore", "--quiet", "--no-index", relative), &ignored) == 0;
}

/* A virtual environment often ignores itself, with a .gitignore inside. */
static void find_ignored(const struct workspace_mounts *mounts, const char *folder,
                         struct strv *paths)
{
    for (const char *const *name = WORDS("node_modules", ".venv"); *name; name++) {
        AUTO_FREE char *path = path_join(folder, *name);
        AUTO_FREE char *content = path_join(path, "any");
        if (tree_has_folder(mounts->tree, path) && is_ignored(mounts->project, content))
            strv_add(paths, path);
    }
}

static int shadow(const struct workspace_mounts *mounts, const char *path, struct error *error)
{
    const struct project *project = mounts->project;
    const char *relative = path_below(path, project->work_tree);
    AUTO_FREE char *name =
        xasprintf("shadows/%.16s", digest_sha256(relative, strlen(relative)).hex);
    AUTO_FREE char *source = path_join(project->state, name);
    const bool exists = tree_has(mounts->tree, path);

    if (exists && !tree_has_folder(mounts->tree, path))
        return error_set(error, "workspace.shadow: %s is not a folder; use workspace.hide", path);
    if (!mounts->session) {
        /* The engine would make a missing mount point, as root. */
        if (exists && file_is_folder(source))
            mount_over(mounts, path, MOUNT_BIND, source, false);
        else if (exists)
            mount_over(mounts, path, MOUNT_TMPFS, SCRATCH_FOLDER, false);
    } else {
        for (char *missing = xstrdup(path); missing;) {
            AUTO_FREE char *folder = TAKE(missing);
            if (!tree_has(mounts->tree, folder) && tree_root_of(mounts->tree, folder)) {
                strv_add(&mounts->baseline->placeholders, folder);
                missing = path_parent(folder);
            }
        }
        AUTO_CLOSE int point = exists ? -1 : tree_make_folder(mounts->tree, path);
        if (!exists && point < 0)
            return error_errno(error, "workspace.shadow: cannot create %s", path);
        if (file_make_folders_beneath(project->state, name, mounts->session->owner, error) < 0)
            return -1;
        mount_over(mounts, path, MOUNT_BIND, source, false);
        session_note(mounts->session, "shadow", "the sandbox has its own %s", relative);
    }
    strv_add(&mounts->baseline->masked, path);
    return 0;
}

static int add_shadows(const struct workspace_mounts *mounts, struct error *error)
{
    const struct baseline *baseline = mounts->baseline;
    AUTO_STRV struct strv paths = {0};

    STRV_FOREACH(pattern, &mounts->config->workspace.shadow)
        expand(mounts, pattern, &paths);
    if (mounts->config->workspace.shadow_ignored && baseline->git_dir) {
        find_ignored(mounts, baseline->work_tree, &paths);
        if (!text_equal(baseline->workdir, baseline->work_tree))
            find_ignored(mounts, baseline->workdir, &paths);
    }
    if (paths.count > WORKSPACE_MASKS_MAX)
        return error_set(error, "workspace.shadow matches over %d folders", WORKSPACE_MASKS_MAX);
    strv_sort(&paths);
    STRV_FOREACH(path, &paths) {
        if (!baseline_is_masked(mounts->baseline, path) && shadow(mounts, path, error) < 0)
            return -1;
    }
    return 0;
}

int workspace_mounts_add(const struct workspace_mounts *mounts, struct error *error)
{
    mount_self(mounts, mounts->project->work_tree, false);
    if (mount_git(mounts, error) < 0 || add_masks(mounts, error) < 0)
        return -1;
    return add_shadows(mounts, error);
}
