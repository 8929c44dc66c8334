#include "mirror/replica.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "mirror/draft.h"

#define COPY_CHUNK ((size_t)GIB)

enum {
    COMPARE_CHUNK = 32 << 10,
    NEW_FOLDER_MODE = 0755,
    NEW_FILE_MODE = 0644,
};

int replica_open(struct replica *replica, const char *path, struct file_owner owner,
                 struct error *error)
{
    const int top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (top < 0)
        return error_errno(error, "cannot open %s", path);
    *replica = (struct replica){.path = xstrdup(path), .top = top, .owner = owner};
    return 0;
}

void replica_close(struct replica *replica)
{
    if (replica->path)
        fd_close(&replica->top);
    alloc_free(TAKE(replica->path));
}

static int64_t nanoseconds(struct timespec time)
{
    /* Anybody can date a file beyond the year 2262. */
    const int64_t most = INT64_MAX / STAMP_SECOND - 1;
    const int64_t seconds = time.tv_sec > most ? most : time.tv_sec < -most ? -most : time.tv_sec;

    return seconds * STAMP_SECOND + time.tv_nsec;
}

int64_t stamp_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){
        .inode = status->st_ino,
        .size = status->st_size,
        .mtime = nanoseconds(status->st_mtim),
        .ctime = nanoseconds(status->st_ctim),
        .mode = status->st_mode,
    };
}

static bool is_same_version(const struct stamp *left, const struct stamp *right)
{
    return left->mode == right->mode &&
           (!left->mode || S_ISDIR(left->mode) ||
            (left->inode == right->inode && left->size == right->size &&
             left->mtime == right->mtime));
}

bool stamp_equal(const struct stamp *left, const struct stamp *right)
{
    return is_same_version(left, right) &&
           (!left->mode || S_ISDIR(left->mode) || left->ctime == right->ctime);
}

uint64_t stamp_identity(const struct stamp *stamp)
{
    char text[80] = "";

    if (!S_ISDIR(stamp->mode))
        snprintf(text, sizeof text, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %x", stamp->inode,
                 (uint64_t)stamp->size, (uint64_t)stamp->mtime, stamp->mode);
    return text_hash(text);
}

static int fail(int code)
{
    errno = code;
    return -1;
}

/* Through the descriptor, so that a link that takes the name meanwhile is not followed. */
static int change_mode(int handle, mode_t mode)
{
    char name[32];

    snprintf(name, sizeof name, "/proc/self/fd/%d", handle);
    return chmod(name, mode & ALLPERMS);
}

/* Lets the owner read each step of a path. */
static void make_readable(const struct replica *replica, const char *path)
{
    AUTO_CLOSE int handle = fcntl(replica->top, F_DUPFD_CLOEXEC, 0);
    AUTO_STRV struct strv steps = {0};
    struct stat status;

    strv_split(&steps, path, "/");
    for (size_t i = 0; fstat(handle, &status) == 0; i++) {
        const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
        AUTO_CLOSE int above = fd_take(&handle);

        if ((status.st_mode & needed) != needed)
            change_mode(above, status.st_mode | needed);
        if (i < steps.count)
            handle = file_open_beneath(above, steps.items[i], O_PATH, 0);
    }
}

/* A link or a file on the way is ENOENT too. */
static int open_beneath(const struct replica *replica, const char *path, int flags)
{
    int fd = file_open_beneath(replica->top, path, flags, 0);

    if (fd < 0 && errno == EACCES && replica->is_ours) {
        make_readable(replica, path);
        fd = file_open_beneath(replica->top, path, flags, 0);
    }
    return fd < 0 && (errno == ENOTDIR || errno == ELOOP) ? fail(ENOENT) : fd;
}

int replica_open_folder(const struct replica *replica, const char *path)
{
    return open_beneath(replica, path, O_RDONLY | O_DIRECTORY);
}

int replica_open_handle(const struct replica *replica, const char *path)
{
    return open_beneath(replica, path, O_PATH | O_NOFOLLOW);
}

static int stat_at(int folder, const char *name, struct stamp *stamp)
{
    struct stat status;
    const int result = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);

    *stamp = result == 0 ? stamp_of(&status) : (struct stamp){0};
    return result == 0 || errno == ENOENT ? 0 : -1;
}

int replica_stat(const struct replica *replica, const char *path, struct stamp *stamp)
{
    AUTO_CLOSE int handle = replica_open_handle(replica, path);

    *stamp = (struct stamp){0};
    if (handle < 0)
        return errno == ENOENT ? 0 : -1;
    return stat_at(handle, "", stamp);
}

int replica_list(const struct replica *replica, const char *path, replica_visitor *visit,
                 void *context)
{
    AUTO_CLOSE int folder = replica_open_folder(replica, path);
    DIR *stream = folder < 0 ? NULL : fdopendir(folder);
    int failure = 0;

    if (!stream)
        return -1;
    fd_take(&folder);
    if (replica->is_ours && faccessat(dirfd(stream), ".", X_OK, 0) < 0)
        make_readable(replica, path);
    while (!failure) {
        struct stamp stamp;

        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            failure = errno;
            break;
        }
        if (entry->d_name[0] == '.' && text_in(entry->d_name, WORDS(".", "..")))
            continue;
        if (stat_at(dirfd(stream), entry->d_name, &stamp) < 0)
            failure = errno;
        else if (stamp.mode)
            visit(context, entry->d_name, &stamp);
    }
    closedir(stream);
    return failure ? fail(failure) : 0;
}

static void announce(const struct replica *replica, const char *path, int reader)
{
    if (replica->observer)
        replica->observer->before_access(replica->observer->context, replica->top, path, reader);
}

int replica_open_file(const struct replica *replica, const char *path, struct stamp *stamp)
{
    AUTO_CLOSE int fd = open_beneath(replica, path, O_RDONLY);

    if (fd < 0 || stat_at(fd, "", stamp) < 0)
        return -1;
    announce(replica, path, fd);
    return S_ISREG(stamp->mode) ? fd_take(&fd) : fail(EINVAL);
}

static int read_link(const struct replica *replica, const char *path, struct buf *out,
                     struct stamp *stamp)
{
    AUTO_CLOSE int handle = replica_open_handle(replica, path);
    char target[PATH_MAX];

    if (handle < 0 || stat_at(handle, "", stamp) < 0)
        return -1;
    const ssize_t length = readlinkat(handle, "", target, sizeof target);
    if (length < 0)
        return -1;
    buf_add(out, target, (size_t)length);
    return out->overflowed ? fail(EFBIG) : 0;
}

int replica_content(const struct replica *replica, const char *path, struct content *content,
                    struct buf *storage, struct stamp *stamp)
{
    *content = (struct content){.fd = replica_open_file(replica, path, stamp)};
    if (content->fd < 0) {
        if (errno != ENOENT || read_link(replica, path, storage, stamp) < 0)
            return -1;
        content->bytes = buf_text(storage);
        content->length = storage->length;
    }
    content->mode = stamp->mode;
    content->mtime = stamp->mtime;
    return 0;
}

int replica_read(const struct replica *replica, const char *path, struct buf *out,
                 struct stamp *stamp)
{
    struct stamp unwanted;
    struct content content;

    if (replica_content(replica, path, &content, out, stamp ? stamp : &unwanted) < 0)
        return -1;
    AUTO_CLOSE int fd = content.fd;
    return fd < 0 ? 0 : fd_read_all(fd, out);
}

static off_t next_data(int fd, off_t at, off_t size)
{
    const off_t data = lseek(fd, at, SEEK_DATA);

    return data >= 0 ? data : errno == ENXIO ? size : at;
}

/* It passes over the holes that both have, as a terabyte of those costs the sandbox nothing. */
bool replica_same_files(int left, int right, off_t size)
{
    char first[COMPARE_CHUNK], second[COMPARE_CHUNK];

    for (off_t at = 0; at < size;) {
        const ssize_t got = pread(left, first, sizeof first, at);

        if (got <= 0 || pread(right, second, sizeof second, at) != got ||
            memcmp(first, second, (size_t)got) != 0)
            return false;
        at += got;
        if (at < size) {
            const off_t in_left = next_data(left, at, size), in_right = next_data(right, at, size);
            at = in_left < in_right ? in_left : in_right;
        }
    }
    return true;
}

bool replica_same_bytes(const struct replica *left, const char *left_path,
                        const struct stamp *left_stamp, const struct replica *right,
                        const char *right_path, const struct stamp *right_stamp)
{
    AUTO_BUF struct buf left_target = {0}, right_target = {0};
    struct content first = {.fd = -1}, second = {.fd = -1};
    struct stamp left_now, right_now;
    const bool opened = replica_content(left, left_path, &first, &left_target, &left_now) == 0 &&
                        replica_content(right, right_path, &second, &right_target, &right_now) == 0;
    AUTO_CLOSE int left_fd = first.fd, right_fd = second.fd;

    if (!opened || left_now.size != right_now.size ||
        (left_stamp && !stamp_equal(&left_now, left_stamp)) ||
        (right_stamp && !stamp_equal(&right_now, right_stamp)))
        return false;
    return first.bytes ? text_equal(first.bytes, second.bytes)
                       : replica_same_files(left_fd, right_fd, left_now.size);
}

/* Both calls copy in the kernel, and the first shares blocks where it can. */
static int copy_range(int from, int to, off_t start, off_t end)
{
    for (off_t at = start; at < end;) {
        const size_t count = end - at < (off_t)COPY_CHUNK ? (size_t)(end - at) : COPY_CHUNK;
        ssize_t copied = copy_file_range(from, &at, to, NULL, count, 0);

        if (copied < 0 && errno != ENOSPC && errno != EDQUOT)
            copied = sendfile(to, from, &at, count);
        if (copied <= 0)
            return (int)copied;
    }
    return 0;
}

int replica_copy_bytes(int from, int to)
{
    struct stat status;

    if (fstat(from, &status) < 0)
        return -1;
    if (status.st_blocks * S_BLKSIZE >= status.st_size)
        return copy_range(from, to, 0, status.st_size);
    /* Holes stay holes, or a file that costs the sandbox nothing could fill the user's disk. */
    for (off_t at = 0; at < status.st_size;) {
        const off_t start = lseek(from, at, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        at = start < 0 ? -1 : lseek(from, start, SEEK_HOLE);
        if (at < 0 || lseek(to, start, SEEK_SET) < 0 || copy_range(from, to, start, at) < 0)
            return -1;
    }
    return ftruncate(to, status.st_size);
}

static int give(const struct replica *replica, int folder, const char *name)
{
    const struct file_owner owner = replica->owner;

    if (owner.uid == geteuid() || geteuid() != 0)
        return 0;
    return fchownat(folder, name, owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

/* Returns a handle. */
static int open_or_make_folder(const struct replica *replica, const char *path)
{
    AUTO_CLOSE int folder = open_beneath(replica, path, O_PATH | O_DIRECTORY);
    AUTO_STRV struct strv steps = {0};

    if (folder >= 0 || errno != ENOENT)
        return fd_take(&folder);
    strv_split(&steps, path, "/");
    folder = fcntl(replica->top, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i < steps.count && folder >= 0; i++) {
        AUTO_CLOSE int above = fd_take(&folder);
        const char *name = steps.items[i];

        if (mkdirat(above, name, NEW_FOLDER_MODE) == 0 ? give(replica, above, name) < 0
                                                       : errno != EEXIST)
            return -1;
        folder = file_open_beneath(above, name, O_PATH | O_DIRECTORY, 0);
    }
    return folder < 0 && errno == ELOOP ? fail(ENOTDIR) : fd_take(&folder);
}

int replica_make_folder(const struct replica *replica, const char *path)
{
    AUTO_CLOSE int folder = open_or_make_folder(replica, path);

    return folder < 0 ? -1 : 0;
}

static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return xstrndup(path, slash ? (size_t)(slash - path) : 0);
}

/* One replacement under way. */
struct put {
    const struct replica *replica;
    int folder;
    const char *name;
    const struct content *content;
    struct stamp old;
    struct stamp new;
    struct draft draft;
};

static void times_of(const struct content *content, struct timespec times[2])
{
    const int64_t rest = (content->mtime % STAMP_SECOND + STAMP_SECOND) % STAMP_SECOND;

    times[0] = (struct timespec){.tv_nsec = UTIME_OMIT};
    times[1] = content->mtime || content->is_dated
                   ? (struct timespec){(content->mtime - rest) / STAMP_SECOND, rest}
                   : times[0];
}

static int write_content(const struct content *content, int fd)
{
    if (content->bytes)
        return fd_write_all(fd, content->bytes, content->length);
    return fd == content->fd ? 0 : replica_copy_bytes(content->fd, fd);
}

/* No set-id bit crosses. */
static int fill_file(struct put *put, int fd)
{
    const struct content *content = put->content;
    struct timespec times[2];

    times_of(content, times);
    if (write_content(content, fd) < 0 || give(put->replica, fd, "") < 0 ||
        futimens(fd, times) < 0 || fchmod(fd, content->mode & ACCESSPERMS) < 0)
        return -1;
    /* As filesystems do for a plain rename, so that a power cut seldom leaves an empty file. */
    if (put->old.mode && !put->replica->is_ours)
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return stat_at(fd, "", &put->new);
}

static int make_named_file(struct put *put, const char *name)
{
    AUTO_CLOSE int fd = file_open_beneath(put->folder, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);

    if (fd < 0)
        return -1;
    if (fill_file(put, fd) == 0)
        return 0;
    const int cause = errno;
    unlinkat(put->folder, name, 0);
    return fail(cause);
}

static int fill_and_link(struct put *put, int fd, const char *name)
{
    char handle[32];

    if (fill_file(put, fd) < 0)
        return -1;
    put->draft = draft_new(stamp_identity(&put->old), stamp_identity(&put->new));
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, handle, put->folder, name, AT_SYMLINK_FOLLOW);
}

/* EEXIST if somebody has saved a file under that name meanwhile. */
static int rename_draft(const struct put *put, const char *name)
{
    const int folder = put->folder;

    if (renameat2(folder, put->draft.name, folder, name, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS has no such flag, which leaves the comparison that was made a moment ago. */
    if (errno == EINVAL && renameat(folder, put->draft.name, folder, name) == 0)
        return 0;
    const int cause = errno;
    unlinkat(folder, put->draft.name, 0);
    return fail(cause);
}

static bool was_removed(int folder)
{
    struct stat status;

    return fstat(folder, &status) == 0 && status.st_nlink == 0;
}

/* The file has no name until it is whole, so a kill leaves no part of one. */
static int make_file(struct put *put, const char *name)
{
    /* One that cannot be linked here, as from another filesystem, is copied. */
    if (put->content->is_unnamed && fill_and_link(put, put->content->fd, name) == 0)
        return 0;
    AUTO_CLOSE int fd = openat(put->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR);

    if (fd < 0 && errno == EOPNOTSUPP) {
        put->draft = draft_new(stamp_identity(&put->old), DRAFT_ANY_VERSION);
        if (make_named_file(put, put->draft.name) < 0)
            return -1;
        return name == put->draft.name ? 0 : rename_draft(put, name);
    }
    /* Where other calls and filesystems say ENOENT, ext4 refuses this one. */
    if (fd < 0 && errno == EPERM)
        return fail(was_removed(put->folder) ? ENOENT : EPERM);
    return fd < 0 ? -1 : fill_and_link(put, fd, name);
}

/* Its owner can always list a folder. The bits that groups inherit by are the folder's own. */
static int set_folder_mode(struct put *put, const char *name)
{
    AUTO_CLOSE int handle = file_open_beneath(put->folder, name, O_PATH | O_DIRECTORY, 0);

    if (handle < 0 || stat_at(handle, "", &put->new) < 0)
        return -1;
    const mode_t mode = (put->new.mode & ~(mode_t)ACCESSPERMS) |
                        (put->content->mode & ACCESSPERMS) | S_IRUSR | S_IXUSR;
    if (mode != put->new.mode && change_mode(handle, mode) < 0)
        return -1;
    return stat_at(handle, "", &put->new);
}

/* EEXIST if the name is taken. */
static int make_entry(struct put *put, const char *name)
{
    struct timespec times[2];

    if (S_ISREG(put->content->mode))
        return make_file(put, name);
    if (S_ISDIR(put->content->mode)) {
        if (mkdirat(put->folder, name, S_IRWXU) < 0 || give(put->replica, put->folder, name) < 0)
            return -1;
        return set_folder_mode(put, name);
    }
    if (!S_ISLNK(put->content->mode))
        return fail(EINVAL);
    times_of(put->content, times);
    if (symlinkat(put->content->bytes, put->folder, name) < 0 ||
        give(put->replica, put->folder, name) < 0 ||
        utimensat(put->folder, name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return stat_at(put->folder, name, &put->new);
}

/*
 * The kernel has no compare-and-swap for names, but this comes to the same. The entry is moved to
 * the draft's name in one step, where no editor will save to it, and only then compared. If it
 * turns out to be somebody's newer version, it goes back.
 */
static int displace(const struct put *put)
{
    const unsigned how = put->content->mode ? RENAME_EXCHANGE : 0;
    const int folder = put->folder;
    struct stamp displaced;

    if (renameat2(folder, put->name, folder, put->draft.name, how) < 0) {
        /* NFS cannot exchange, which leaves the comparison that was made a moment ago. */
        return errno == EINVAL ? renameat(folder, put->draft.name, folder, put->name) : -1;
    }
    if (stat_at(folder, put->draft.name, &displaced) == 0 && is_same_version(&displaced, &put->old))
        return 0;
    renameat2(folder, put->draft.name, folder, put->name, how ? how : RENAME_NOREPLACE);
    return fail(ESTALE);
}

static int replace(struct put *put)
{
    if (S_ISDIR(put->old.mode)) {
        if (S_ISDIR(put->content->mode))
            return set_folder_mode(put, put->name);
        if (unlinkat(put->folder, put->name, AT_REMOVEDIR) < 0)
            return -1;
        put->old = (struct stamp){0};
    }
    if (!put->old.mode && !put->content->mode)
        return 0;
    const char *name = put->old.mode ? put->draft.name : put->name;
    int result = put->content->mode ? make_entry(put, name) : 0;

    if (put->old.mode) {
        result = result < 0 ? -1 : displace(put);
        const int cause = errno;
        if (unlinkat(put->folder, put->draft.name, 0) < 0 && errno == EISDIR)
            unlinkat(put->folder, put->draft.name, AT_REMOVEDIR);
        errno = cause;
    }
    return result < 0 && errno == EEXIST ? fail(ESTALE) : result;
}

static int remove_whole(struct put *put)
{
    return file_remove_tree(put->folder, put->name);
}

/* Whoever changed a file in a read-only folder opened the folder for that, as we now must. */
static int in_any_folder(int (*change)(struct put *put), struct put *put)
{
    struct stamp folder;

    if (change(put) == 0)
        return 0;
    if (errno != EACCES)
        return -1;
    if (stat_at(put->folder, "", &folder) < 0 || (folder.mode & S_IWUSR) ||
        change_mode(put->folder, folder.mode | S_IWUSR) < 0)
        return fail(EACCES);
    const int result = change(put), cause = errno;
    change_mode(put->folder, folder.mode);
    return result < 0 ? fail(cause) : 0;
}

int replica_put(const struct replica *replica, const char *path, const struct content *content,
                const struct stamp *expected, struct stamp *written)
{
    AUTO_FREE char *above = folder_of(path);
    AUTO_CLOSE int folder = content->mode ? open_or_make_folder(replica, above)
                                          : open_beneath(replica, above, O_PATH | O_DIRECTORY);
    struct put put = {replica, folder, path_name(path), content, {0}, {0}, {{0}}};
    struct stamp now;

    if (!*path || text_in(put.name, WORDS(".", "..")))
        return fail(EINVAL);
    if (folder < 0 ? content->mode || errno != ENOENT : stat_at(folder, put.name, &put.old) < 0)
        return -1;
    if (expected && !is_same_version(&put.old, expected))
        return fail(ESTALE);
    announce(replica, path, -1);
    put.draft = draft_new(stamp_identity(&put.old), stamp_identity(&put.old));
    if (in_any_folder(replace, &put) < 0)
        return -1;
    /* Its ctime is known only now. If it has been changed already, it must look changed. */
    if (written && content->mode && stat_at(folder, put.name, &now) == 0 &&
        is_same_version(&now, &put.new))
        put.new = now;
    if (written)
        *written = put.new;
    return 0;
}

int replica_rewrite(const struct replica *replica, const char *path, const struct content *content,
                    const struct stamp *expected, struct stamp *written)
{
    AUTO_CLOSE int handle = replica_open_handle(replica, path);
    struct put put = {.replica = replica, .content = content};
    struct stamp source = {.size = (int64_t)content->length};
    char name[32];

    if (handle < 0 || stat_at(handle, "", &put.old) < 0 ||
        (!content->bytes && stat_at(content->fd, "", &source) < 0))
        return -1;
    if (!S_ISREG(put.old.mode) || !is_same_version(&put.old, expected))
        return fail(ESTALE);
    announce(replica, path, -1);
    if (!(put.old.mode & S_IWUSR))
        change_mode(handle, put.old.mode | S_IWUSR);
    snprintf(name, sizeof name, "/proc/self/fd/%d", handle);
    /* Bytes are written over the old ones, so that a reader never finds the file empty. */
    AUTO_CLOSE int fd =
        open(name, O_WRONLY | O_NONBLOCK | O_CLOEXEC | (content->bytes ? 0 : O_TRUNC));
    if (fd < 0 || ftruncate(fd, source.size) < 0 || fill_file(&put, fd) < 0)
        return -1;
    *written = put.new;
    return 0;
}

int replica_create(const struct replica *replica, const char *path, const struct content *content,
                   struct stamp *written)
{
    struct put put = {.replica = replica, .folder = replica->top, .content = content};

    if (!S_ISREG(content->mode) || make_named_file(&put, path) < 0)
        return replica_put(replica, path, content, &put.old, written);
    *written = put.new;
    return 0;
}

int replica_touch(const struct replica *replica, const char *path, int64_t mtime,
                  struct stamp *stamp)
{
    struct timespec times[2];
    struct stamp now;
    AUTO_CLOSE int fd = replica_open_file(replica, path, &now);

    times_of(&(struct content){.mtime = mtime}, times);
    if (fd < 0 || !stamp_equal(&now, stamp))
        return fail(ESTALE);
    return futimens(fd, times) < 0 ? -1 : stat_at(fd, "", stamp);
}

int replica_write(const struct replica *replica, const char *path, const struct buf *bytes)
{
    const struct content content = {
        .mode = S_IFREG | NEW_FILE_MODE,
        .bytes = buf_text(bytes),
        .length = bytes->length,
    };

    return replica_put(replica, path, &content, NULL, NULL);
}

int replica_whiteout(const struct replica *replica, const char *path)
{
    AUTO_FREE char *above = folder_of(path);
    AUTO_CLOSE int folder = open_or_make_folder(replica, above);

    return folder < 0 ? -1 : mknodat(folder, path_name(path), S_IFCHR, 0);
}

int replica_remove(const struct replica *replica, const char *path)
{
    AUTO_FREE char *above = folder_of(path);
    AUTO_CLOSE int folder = open_beneath(replica, above, O_PATH | O_DIRECTORY);

    if (!*path || text_in(path_name(path), WORDS(".", "..")))
        return fail(EINVAL);
    if (folder < 0)
        return errno == ENOENT ? 0 : -1;
    return in_any_folder(remove_whole, &(struct put){.folder = folder, .name = path_name(path)});
}
