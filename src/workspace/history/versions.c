#include "workspace/history/versions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/path.h"

enum {
    PREFIX_DIGITS = 12
};

int versions_open(struct versions *versions, const char *history, struct error *error)
{
    AUTO_FREE char *path = path_join(history, "versions");
    const struct file_owner us = {geteuid(), getegid()};

    if (file_make_scratch_folders(path, S_IRWXU, error) < 0 ||
        replica_open(&versions->folder, path, us, error) < 0)
        return -1;
    versions->folder.is_ours = true;
    memcpy(versions->prefix, digest_random(PREFIX_DIGITS).hex, PREFIX_DIGITS + 1);
    return 0;
}

static void name_next(struct versions *versions, struct version *version)
{
    snprintf(version->stored, sizeof version->stored, "%s-%x", versions->prefix, versions->count++);
}

void versions_remove(const struct versions *versions, const char *stored)
{
    const int cause = errno;

    if (*stored)
        unlinkat(versions->folder.top, stored, 0);
    errno = cause;
}

static int give_up(const struct versions *versions, struct version *version, int cause)
{
    versions_remove(versions, version->stored);
    *version->stored = '\0';
    errno = cause;
    return -1;
}

int versions_add(struct versions *versions, const struct content *content, struct version *version)
{
    struct content private = *content;
    struct stamp written;

    private.mode = (content->mode & S_IFMT) | S_IRUSR | S_IWUSR;
    name_next(versions, version);
    if (replica_create(&versions->folder, version->stored, &private, &written) < 0)
        return give_up(versions, version, errno);
    return 0;
}

static int keep_copy(struct versions *versions, const struct replica *replica, const char *path,
                     const struct stamp *stamp, struct version *version)
{
    AUTO_BUF struct buf target = {0};
    struct content content;
    struct stamp seen;
    struct stat status;

    if (replica_content(replica, path, &content, &target, &seen) < 0)
        return give_up(versions, version, errno == ENOENT || errno == EINVAL ? ESTALE : errno);
    AUTO_CLOSE int fd = content.fd;
    if (!stamp_equal(&seen, stamp))
        return give_up(versions, version, ESTALE);
    if (versions_add(versions, &content, version) < 0)
        return -1;
    if (fd < 0)
        return 0;
    if (fstat(fd, &status) < 0)
        return give_up(versions, version, errno);
    seen = stamp_of(&status);
    return stamp_equal(&seen, stamp) ? 0 : give_up(versions, version, ESTALE);
}

/* The name may have gone to another file meanwhile, so it is the new link that is examined. */
int versions_keep(struct versions *versions, const struct replica *replica, const char *path,
                  const struct stamp *stamp, enum keeping how, struct version *version)
{
    const char *name = path_name(path);
    AUTO_FREE char *above = xstrndup(path, (size_t)(name - path));
    AUTO_CLOSE int folder = how == KEEP_COPY ? -1 : replica_open_folder(replica, above);
    struct stat status;

    if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (how == KEEP_SOLE_LINK && status.st_nlink > 1))
        return keep_copy(versions, replica, path, stamp, version);
    name_next(versions, version);
    if (linkat(folder, name, versions->folder.top, version->stored, 0) < 0)
        return keep_copy(versions, replica, path, stamp, version);
    if (fstatat(versions->folder.top, version->stored, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return give_up(versions, version, errno);
    struct stamp linked = stamp_of(&status);
    linked.ctime = stamp->ctime;
    return stamp_equal(&linked, stamp) ? 0 : give_up(versions, version, ESTALE);
}
