#include "gateway/core/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

#define MEMORY_MAX (256 * KIB)
#define MEMORY_TOTAL_MAX (4 * MIB) /* while more than this is held, every body gets a file */

int spool_file(struct spool *spool)
{
    if (spool->fd >= 0)
        return spool->fd;
    AUTO_CLOSE int fd =
        open(spool->gateway->config.spool_folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0 && errno == EOPNOTSUPP)
        fd = memfd_create("body", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, spool->memory.data, spool->memory.length) < 0)
        return -1;
    buf_free(&spool->memory);
    spool->fd = fd_take(&fd);
    return spool->fd;
}

int spool_add(struct spool *spool, const void *bytes, size_t count)
{
    const int64_t size = (int64_t)count;
    const int64_t total = spool->gateway->spooled + size;

    if (total > SPOOL_TOTAL_MAX + (spool->for_provider ? SPOOL_PROVIDER_EXTRA : 0)) {
        errno = EFBIG;
        return -1;
    }
    if (spool->fd < 0 && spool->length + size <= MEMORY_MAX && total <= MEMORY_TOTAL_MAX)
        buf_add(&spool->memory, bytes, count);
    else if (spool_file(spool) < 0 || fd_write_all(spool->fd, bytes, count) < 0)
        return -1;
    spool->length += size;
    spool->gateway->spooled = total;
    return 0;
}

ssize_t spool_read(const struct spool *spool, void *out, size_t count, int64_t offset)
{
    const size_t left = (size_t)(spool->length - offset);
    const size_t wanted = count < left ? count : left;

    if (spool->fd >= 0)
        return pread(spool->fd, out, wanted, offset);
    memcpy(out, buf_text(&spool->memory) + offset, wanted);
    return (ssize_t)wanted;
}

void spool_free(struct spool *spool)
{
    spool->gateway->spooled -= spool->length;
    spool->length = 0;
    buf_free(&spool->memory);
    fd_close(&spool->fd);
}
