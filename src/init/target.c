/* Reads a process that waits in a notification. Its other threads may change what was read. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "init/init.h"

enum {
    PROC_PATH_SIZE = 64
};

static struct iovec span_at(uint64_t address, size_t count)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    return (struct iovec){(void *)(uintptr_t)address, count};
}

bool target_read(pid_t pid, uint64_t address, void *out, size_t count)
{
    const struct iovec local = {out, count};
    const struct iovec remote = span_at(address, count);

    errno = EFAULT; /* for a short read */
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)count;
}

bool target_write(pid_t pid, uint64_t address, void *bytes, size_t count)
{
    const struct iovec local = {bytes, count};
    const struct iovec remote = span_at(address, count);

    return process_vm_writev(pid, &local, 1, &remote, 1, 0) == (ssize_t)count;
}

int target_read_string(struct page *page, uint64_t address, struct buf *out)
{
    while (!out->overflowed) {
        const size_t offset = address % INIT_PAGE;
        const size_t count = INIT_PAGE - offset;

        if (!page->loaded || page->start != address - offset) {
            page->start = address - offset;
            page->loaded = target_read(page->pid, page->start, page->bytes, INIT_PAGE);
        }
        if (!page->loaded)
            return errno == EFAULT ? EFAULT : EPERM;
        const size_t length = strnlen(page->bytes + offset, count);
        buf_add(out, page->bytes + offset, length + (length < count));
        if (length < count && !out->overflowed)
            return 0;
        address += count;
    }
    return E2BIG;
}

char *target_link(pid_t pid, const char *name)
{
    char link[PROC_PATH_SIZE];
    char target[PATH_MAX];

    snprintf(link, sizeof link, "/proc/%d/%s", pid, name);
    const ssize_t length = readlink(link, target, sizeof target);
    return xstrndup(length > 0 ? target : "", length > 0 ? (size_t)length : 0);
}

bool target_file(pid_t pid, const char *name, struct buf *out)
{
    char path[PROC_PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, out) == 0;
}

char *target_join(pid_t pid, int folder, const char *path)
{
    if (*path == '/')
        return xstrdup(path);

    AUTO_FREE char *name = folder == AT_FDCWD ? xstrdup("cwd") : xasprintf("fd/%d", folder);
    AUTO_FREE char *base = target_link(pid, name);
    return path_join(base, path);
}
