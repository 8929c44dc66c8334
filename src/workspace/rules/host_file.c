#include "workspace/rules/host_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"

enum {
    LINKS_MAX = 40
}; /* as in the kernel */

int host_file_read(const struct replica *user, const char *path, size_t most, struct buf *out)
{
    struct stamp stamp;
    struct stat status;
    AUTO_CLOSE int fd = *path == '/' ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                                     : replica_open_file(user, path, &stamp);

    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    const size_t size = (size_t)status.st_size < most ? (size_t)status.st_size : most;
    const ssize_t count = size ? read(fd, buf_reserve(out, size), size) : 0;
    if (count > 0)
        buf_commit(out, (size_t)count);
    return count < 0 ? -1 : 0;
}

char *host_file_follow(const struct replica *user, const char *path, struct strv *links)
{
    AUTO_FREE char *real = realpath(user->path, NULL);
    const char *top = real ? real : user->path;
    AUTO_FREE char *done = xstrdup("/");
    AUTO_FREE char *rest = xstrdup(path);

    for (int followed = 0; *rest && followed <= LINKS_MAX;) {
        AUTO_FREE char *todo = TAKE(rest);
        char *after = todo;
        AUTO_FREE char *next = path_normalize(done, strsep(&after, "/"));
        char target[PATH_MAX] = "";
        const bool is_link = readlink(next, target, sizeof target - 1) > 0;

        rest = path_join(target, after);
        followed += is_link;
        if (!is_link || *target == '/')
            alloc_replace(&done, is_link ? "/" : next);
        if (is_link && path_below(next, top))
            strv_add(links, path_below(next, top));
    }
    return !*rest && path_below(done, top) ? xstrdup(path_below(done, top)) : NULL;
}
