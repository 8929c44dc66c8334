#include "workspace/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    LINKS_MAX = 40, /* as the kernel's */
};

int tree_add_root(struct tree *tree, const char *path, struct error *error)
{
    if (!path || tree_root_of(tree, path))
        return 0;
    if (tree->count == ARRAY_SIZE(tree->roots))
        return error_set(error, "too many folders to guard, at %s", path);
    const int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    tree->roots[tree->count++] = (struct tree_root){.path = xstrdup(path), .fd = fd};
    return 0;
}

void tree_close(struct tree *tree)
{
    for (; tree->count > 0; tree->count--) {
        free(tree->roots[tree->count - 1].path);
        fd_close(&tree->roots[tree->count - 1].fd);
    }
}

const struct tree_root *tree_root_of(const struct tree *tree, const char *path)
{
    for (size_t i = 0; i < tree->count; i++) {
        if (path_below(path, tree->roots[i].path))
            return &tree->roots[i];
    }
    return NULL;
}

static void grant(int fd, mode_t folder_access)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return;
    const mode_t wanted = S_ISDIR(status.st_mode) ? folder_access : S_IRUSR;
    if ((status.st_mode & wanted) == wanted)
        return;
    AUTO_FREE char *handle = xasprintf("/proc/self/fd/%d", fd);
    chmod(handle, (status.st_mode & ALLPERMS) | wanted);
}

/* Git runs a hook that is only executable, in a folder that cannot be listed; we must see it. */
static void unlock(const struct tree_root *root, const char *relative)
{
    AUTO_STRV struct strv parts = {0};
    AUTO_CLOSE int current = -1;

    grant(root->fd, S_IRUSR | S_IXUSR);
    strv_split(&parts, relative, "/");
    STRV_FOREACH(part, &parts) {
        const int next = file_open_beneath(current < 0 ? root->fd : current, part, O_PATH, 0);
        if (next < 0)
            return;
        fd_close(&current);
        current = next;
        grant(current, S_IRUSR | S_IXUSR);
    }
}

int tree_open(const struct tree *tree, const char *path, int flags)
{
    const struct tree_root *root = tree_root_of(tree, path);

    if (!root) {
        errno = EXDEV;
        return -1;
    }
    const char *relative = path_below(path, root->path);
    const int fd = file_open_beneath(root->fd, relative, flags, 0);
    if (fd >= 0 || errno != EACCES || !tree->unlocks)
        return fd;
    unlock(root, relative);
    return file_open_beneath(root->fd, relative, flags, 0);
}

int tree_stat(const struct tree *tree, const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = tree_open(tree, path, O_PATH | O_NOFOLLOW);

    return fd < 0 ? -1 : fstat(fd, status);
}

DIR *tree_open_stream(const struct tree *tree, const char *path)
{
    AUTO_CLOSE int fd = tree_open(tree, path, O_RDONLY | O_DIRECTORY);

    /* It can be listed, and still keep us from what is in it. */
    if (fd >= 0 && tree->unlocks)
        grant(fd, S_IRUSR | S_IXUSR);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (stream)
        fd_take(&fd);
    return stream;
}

int tree_list(const struct tree *tree, const char *path, struct strv *names)
{
    DIR *stream = tree_open_stream(tree, path);

    if (!stream)
        return -1;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (!text_in(entry->d_name, WORDS(".", "..")))
            strv_add(names, entry->d_name);
    }
    strv_sort(names);
    return closedir(stream);
}

int tree_hand_over(int folder, const char *name)
{
    struct stat status;

    if (geteuid() != 0)
        return 0;
    if (fstat(folder, &status) < 0)
        return -1;
    return fchownat(folder, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each missing folder of the path */
int tree_make_folder(const struct tree *tree, const char *path)
{
    int fd = tree_open(tree, path, O_RDONLY | O_DIRECTORY);

    if (fd < 0 && errno == ENOENT) {
        AUTO_FREE char *above = path_parent(path);
        AUTO_CLOSE int parent = tree_make_folder(tree, above);
        if (parent < 0 || (mkdirat(parent, path_name(path), ACCESSPERMS) < 0 && errno != EEXIST) ||
            tree_hand_over(parent, path_name(path)) < 0)
            return -1;
        fd = tree_open(tree, path, O_RDONLY | O_DIRECTORY);
    }
    if (fd >= 0 && tree->unlocks)
        grant(fd, S_IRWXU);
    return fd;
}

bool tree_has(const struct tree *tree, const char *path)
{
    struct stat status;

    return tree_stat(tree, path, &status) == 0;
}

bool tree_has_folder(const struct tree *tree, const char *path)
{
    struct stat status;

    return tree_stat(tree, path, &status) == 0 && S_ISDIR(status.st_mode);
}

static char *link_target(const struct tree *tree, const char *path)
{
    AUTO_CLOSE int fd = tree_open(tree, path, O_PATH | O_NOFOLLOW);
    char target[PATH_MAX];
    const ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof target);

    return length > 0 ? xstrndup(target, (size_t)length) : NULL;
}

/* One call answers for the whole path: it would fail with ELOOP at any link. */
static bool is_free_of_links(const struct tree *tree, const char *path)
{
    AUTO_FREE char *normal = path_normalize("/", path);

    if (!text_equal(normal, path))
        return false;
    AUTO_CLOSE int fd = tree_open(tree, path, O_PATH);
    return fd >= 0 || errno == ENOENT;
}

char *tree_follow(const struct tree *tree, const char *path, struct strv *links)
{
    if (is_free_of_links(tree, path))
        return xstrdup(path);

    AUTO_FREE char *done = xstrdup("/");
    AUTO_FREE char *rest = xstrdup(path);

    for (int followed = 0; *rest;) {
        AUTO_FREE char *todo = TAKE(rest);
        const size_t length = strcspn(todo, "/");
        const char *after = todo + length + (todo[length] == '/');
        AUTO_FREE char *part = xstrndup(todo, length);
        AUTO_FREE char *next = path_normalize(done, part);
        AUTO_FREE char *target = link_target(tree, next);

        rest = target ? path_join(target, after) : xstrdup(after);
        if (!target || *target == '/')
            alloc_replace(&done, target ? "/" : next);
        if (target && ++followed > LINKS_MAX)
            return NULL;
        if (target && links)
            strv_add_unique(links, next);
    }
    return tree_root_of(tree, done) ? TAKE(done) : NULL;
}
