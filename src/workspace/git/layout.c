#include "workspace/git/layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/config.h"

#define FILE_MAX ((size_t)1 << 20)

static bool read_file(const char *folder, const char *name, struct buf *out)
{
    AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

    out->max = FILE_MAX;
    return fd >= 0 && file_read_beneath(fd, name, out) == 0;
}

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stat status;

    return lstat(path, &status) == 0;
}

/* Whether git would take the folder for a repository of its own. */
static bool is_repository(const char *folder)
{
    return has(folder, "HEAD") &&
           (has(folder, "commondir") || (has(folder, "objects") && has(folder, "refs")));
}

char *git_layout_pointer(const char *text)
{
    const char *path = text_after(text, "gitdir: ");
    size_t length = path ? strlen(path) : 0;

    while (length > 0 && (path[length - 1] == '\n' || path[length - 1] == '\r'))
        length--;
    return length > 0 ? xstrndup(path, length) : NULL;
}

static bool leads_to(const char *base, const char *path, const char *expected)
{
    AUTO_FREE char *joined = path_normalize(base, path);
    AUTO_FREE char *real = realpath(joined, NULL);

    return text_equal(real, expected);
}

/* The common folder is derived from where the worktree's own lies, never read from `commondir`. */
static char *common_dir_of_worktree(const char *git_dir, const char *root)
{
    AUTO_FREE char *worktrees = path_parent(git_dir);
    AUTO_FREE char *common_dir = path_parent(worktrees);
    AUTO_FREE char *dot_git = path_join(root, ".git");
    AUTO_BUF struct buf back = {0};

    if (!text_equal(path_name(worktrees), "worktrees") || !is_repository(common_dir) ||
        !read_file(git_dir, "gitdir", &back) || back.length == 0 ||
        !leads_to(git_dir, text_trim(back.data), dot_git))
        return NULL;
    return TAKE(common_dir);
}

/* The value of core.worktree if it names `root`, as a submodule's does. */
static char *claimed_work_tree(const char *git_dir, const char *root)
{
    AUTO_BUF struct buf text = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    struct error ignored;

    if (!read_file(git_dir, "config", &text) || git_config_parse(&config, &text, &ignored) < 0)
        return NULL;
    const char *value = git_config_get(&config, "core.worktree");
    return value && leads_to(git_dir, value, root) ? xstrdup(value) : NULL;
}

/* Keeps one folder name of `root` for each ".." that the pointer climbs, and at least one. */
static char *inside_root_for(const char *root, const char *pointer)
{
    const char *tail = strrchr(root, '/');

    pointer = text_after(pointer, "../");
    while (pointer && (pointer = text_after(pointer, "../")) && tail > root)
        tail = memrchr(root, '/', (size_t)(tail - root));
    return xasprintf(INSIDE_WORKSPACE "%s", tail);
}

static int follow_pointer(struct git_layout *layout, const char *root, const char *pointer,
                          struct error *error)
{
    AUTO_FREE char *named = path_normalize(root, pointer);
    AUTO_FREE char *git_dir = realpath(named, NULL);

    if (!git_dir || !is_repository(git_dir))
        return error_set(error, "%s/.git points to %s, which is no repository", root, named);

    AUTO_FREE char *common_dir = common_dir_of_worktree(git_dir, root);
    AUTO_FREE char *claim = common_dir ? NULL : claimed_work_tree(git_dir, root);
    if (!common_dir && !claim && !path_below(git_dir, root))
        return error_set(error,
                         "%s/.git points to %s, which does not point back; if it is yours, run "
                         "`git worktree repair`, or set core.worktree there",
                         root, git_dir);
    free(layout->inside_root);
    layout->inside_root = claim && *claim == '/' ? xstrdup(root) : inside_root_for(root, pointer);
    layout->inside_git_dir = path_normalize(layout->inside_root, pointer);
    layout->common_dir = common_dir ? TAKE(common_dir) : xstrdup(git_dir);
    layout->git_dir = TAKE(git_dir);
    return 0;
}

int git_layout_find(struct git_layout *layout, const char *root, struct error *error)
{
    AUTO_FREE char *dot_git = path_join(root, ".git");
    AUTO_BUF struct buf text = {0};
    struct stat status;

    *layout = (struct git_layout){.inside_root = inside_root_for(root, "")};
    if (lstat(dot_git, &status) < 0)
        return 0;
    if (S_ISDIR(status.st_mode)) {
        layout->git_dir = xstrdup(dot_git);
        layout->common_dir = xstrdup(dot_git);
        layout->inside_git_dir = path_join(layout->inside_root, ".git");
        return 0;
    }
    AUTO_FREE char *pointer =
        read_file(root, ".git", &text) ? git_layout_pointer(buf_text(&text)) : NULL;
    if (!pointer)
        return error_set(error, "%s is neither a folder nor a `gitdir:` file", dot_git);
    return follow_pointer(layout, root, pointer, error);
}
