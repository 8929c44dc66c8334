/* A file's bytes, mapped read-only. For the judge alone: a file that shrinks kills its reader. */
#ifndef PUSH_MAPPED_FILE_H
#define PUSH_MAPPED_FILE_H

#include <stdbool.h>
#include <stddef.h>

#define AUTO_MAPPED_FILE __attribute__((cleanup(mapped_file_close)))

struct mapped_file {
    void *bytes; /* NULL for an empty file */
    size_t size;
};

/* False for anything but a regular file. The descriptor is not needed afterwards. */
bool mapped_file_open(struct mapped_file *mapping, int fd);
/* Follows no link, and never leaves the folder. */
bool mapped_file_open_beneath(struct mapped_file *mapping, int folder, const char *path);
void mapped_file_close(struct mapped_file *mapping);

#endif
