#include "push/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

bool mapping_open(struct mapping *mapping, int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    const size_t size = (size_t)status.st_size;
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (bytes == MAP_FAILED)
        return false;
    *mapping = (struct mapping){.bytes = bytes, .size = size};
    return true;
}

bool mapping_open_beneath(struct mapping *mapping, int folder, const char *path)
{
    AUTO_CLOSE int fd = file_open_beneath(folder, path, O_RDONLY, 0);

    return fd >= 0 && mapping_open(mapping, fd);
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->size);
    *mapping = (struct mapping){0};
}
