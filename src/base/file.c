#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

enum {
    READ_CHUNK = 16384,
    REMOVE_DEPTH_MAX = 64, /* each level holds a descriptor */
};

int fd_write_all(int fd, const void *bytes, size_t count)
{
    for (const char *next = bytes; count > 0;) {
        const ssize_t written = write(fd, next, count);
        if (written >= 0) {
            next += written;
            count -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

ssize_t fd_read_some(int fd, struct buf *out)
{
    char chunk[READ_CHUNK];
    const ssize_t got = read(fd, chunk, sizeof chunk);

    if (got > 0) {
        buf_add(out, chunk, (size_t)got);
        explicit_bzero(chunk, (size_t)got);
    }
    return got;
}

int fd_read_all(int fd, struct buf *out)
{
    while (!out->overflowed) {
        const ssize_t got = fd_read_some(fd, out);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -1;
    }
    errno = EFBIG;
    return -1;
}

bool fd_is_ready(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

int fd_set_nonblocking(int fd)
{
    const int flags = fcntl(fd, F_GETFL);

    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

int fd_give(int fd, struct file_owner owner)
{
    return getuid() == 0 ? fchown(fd, owner.uid, owner.gid) : 0;
}

int fd_sync_folder(int folder)
{
    /* Some network and FUSE filesystems have no such call for a folder. */
    return fsync(folder) < 0 && errno != EINVAL ? -1 : 0;
}

int fd_list(int folder, struct strv *names)
{
    AUTO_CLOSE int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = own < 0 ? NULL : fdopendir(own);

    if (!stream)
        return -1;
    fd_take(&own);
    /* Only errno tells a failure from the folder's end. */
    for (const struct dirent *entry; errno = 0, (entry = readdir(stream));) {
        if (!text_in(entry->d_name, WORDS(".", "..")))
            strv_add(names, entry->d_name);
    }
    const int failure = errno;
    closedir(stream);
    errno = failure;
    return failure ? -1 : 0;
}

int file_open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    /* openat2 is strict: O_PATH admits few other flags, and a mode needs a file to make. */
    const bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    const struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY)),
        .mode = creates ? mode : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };

    return (int)syscall(SYS_openat2, folder, *path ? path : ".", &how, sizeof how);
}

int file_make_folders_beneath(const char *root, const char *path, struct file_owner owner,
                              struct error *error)
{
    AUTO_CLOSE int current = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRV struct strv parts = {0};

    strv_split(&parts, path, "/");
    for (size_t i = 0; i < parts.count && current >= 0; i++) {
        AUTO_CLOSE int above = fd_take(&current);
        const bool made = mkdirat(above, parts.items[i], 0755) == 0;

        if (made || errno == EEXIST)
            current = file_open_beneath(above, parts.items[i], O_RDONLY | O_DIRECTORY, 0);
        if (made && current >= 0 && fd_give(current, owner) < 0)
            fd_close(&current);
    }
    if (current >= 0)
        return 0;
    error_errno(error, "cannot make the folder %s/%s", root, path);
    return error->code == ELOOP || error->code == ENOTDIR
               ? error_advise(error, "remove the link or file that is in the way")
               : -1;
}

int file_read_beneath(int folder, const char *path, struct buf *out)
{
    AUTO_CLOSE int fd = file_open_beneath(folder, path, O_RDONLY, 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return fd_read_all(fd, out);
}

/* A folder too deep to descend into is moved up into the top one, which is then emptied again. */
struct removal {
    int top;
    unsigned lifted;
};

static int lift(struct removal *removal, int folder, const char *name)
{
    int result;

    do {
        AUTO_FREE char *new_name = xasprintf("deep-%u", removal->lifted++);
        result = renameat(folder, name, removal->top, new_name);
    } while (result < 0 && (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR));
    return result;
}

static int remove_entry(struct removal *removal, int folder, const char *name, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by REMOVE_DEPTH_MAX */
static int remove_entries(struct removal *removal, int folder, int depth)
{
    AUTO_STRV struct strv names = {0};
    int failure = fd_list(folder, &names) < 0 ? errno : 0;

    STRV_FOREACH(name, &names) {
        if (remove_entry(removal, folder, name, depth) < 0)
            failure = errno;
    }
    errno = failure;
    return failure ? -1 : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by REMOVE_DEPTH_MAX */
static int remove_entry(struct removal *removal, int folder, const char *name, int depth)
{
    unsigned lifted;

    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    /* Go's module cache, for one, is made of read-only folders. */
    if (fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM)
        return -1;
    if (depth == REMOVE_DEPTH_MAX)
        return lift(removal, folder, name);

    AUTO_CLOSE int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (depth == 0)
        removal->top = inner;
    do {
        lifted = removal->lifted;
        if (inner < 0 || remove_entries(removal, inner, depth + 1) < 0)
            return -1;
    } while (depth == 0 && removal->lifted != lifted);
    return unlinkat(folder, name, AT_REMOVEDIR);
}

int file_remove_tree(int folder, const char *name)
{
    return remove_entry(&(struct removal){.top = -1}, folder, name, 0);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int file_read(const char *path, struct buf *out, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd >= 0 && fd_read_all(fd, out) == 0)
        return 0;
    if (errno == EFBIG)
        return error_set(error, "%s is larger than the limit of %s", path,
                         units_size((int64_t)(out->max ? out->max : BUF_DEFAULT_MAX)).text);
    return error_errno(error, "cannot read %s", path);
}

int file_sync_name(const char *path)
{
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int folder = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder >= 0)
        return fd_sync_folder(folder);
    /* A drop box takes new names but cannot be opened, which leaves its whole filesystem. */
    AUTO_CLOSE int itself = errno == EACCES ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return itself < 0 ? -1 : syncfs(itself);
}

/* The contents reach the disk before the name does, or a crash could leave an empty file there. */
static int replace(const char *path, const void *bytes, size_t count, mode_t mode, bool durable,
                   struct error *error)
{
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "cannot write %s", path);
    if (fchmod(fd, mode) < 0 || fd_write_all(fd, bytes, count) < 0 || (durable && fsync(fd) < 0) ||
        rename(draft, path) < 0) {
        error_errno(error, "cannot write %s", path);
        unlink(draft);
        return -1;
    }
    return durable && file_sync_name(path) < 0 ? error_errno(error, "cannot write %s", path) : 0;
}

int file_write(const char *path, const void *bytes, size_t count, mode_t mode, struct error *error)
{
    return replace(path, bytes, count, mode, true, error);
}

int file_write_scratch(const char *path, const void *bytes, size_t count, mode_t mode,
                       struct error *error)
{
    return replace(path, bytes, count, mode, false, error);
}

static int make_folder(const char *path, mode_t mode, bool durable)
{
    if (mkdir(path, mode) == 0)
        return durable ? file_sync_name(path) : 0;
    const int cause = errno;
    if (file_is_folder(path))
        return 0;
    errno = cause;
    return -1;
}

static int make_folders(const char *path, mode_t mode, bool durable, struct error *error)
{
    AUTO_FREE char *partial = xasprintf("%s/", path);

    if (file_is_folder(path))
        return 0;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (make_folder(partial, mode, durable) < 0)
            return error_errno(error, "cannot create the folder %s", partial);
        *slash = '/';
    }
    return 0;
}

int file_make_folders(const char *path, mode_t mode, struct error *error)
{
    return make_folders(path, mode, true, error);
}

int file_make_scratch_folders(const char *path, mode_t mode, struct error *error)
{
    return make_folders(path, mode, false, error);
}

int file_remove(const char *path, struct error *error)
{
    if (unlink(path) == 0 ? file_sync_name(path) == 0 : errno == ENOENT)
        return 0;
    return error_errno(error, "cannot remove %s", path);
}
