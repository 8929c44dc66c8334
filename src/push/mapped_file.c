#include "push/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

bool mapped_file_open(struct mapped_file *mapping, int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    const size_t size = (size_t)status.st_size;
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (bytes == MAP_FAILED)
        return false;
    *mapping = (struct mapped_file){.bytes = bytes, .size = size};
    return true;
}

bool mapped_file_open_beneath(struct mapped_file *mapping, int folder, const char *path)
{
    AUTO_CLOSE int fd = file_open_beneath(folder, path, O_RDONLY, 0);

    return fd >= 0 && mapped_file_open(mapping, fd);
}

void mapped_file_close(struct mapped_file *mapping)
{
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->size);
    *mapping = (struct mapped_file){0};
}
