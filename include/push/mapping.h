/* A file's bytes, mapped read-only. For the judge alone: a file that shrinks kills its reader. */
#ifndef PUSH_MAPPING_H
#define PUSH_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

#define AUTO_MAPPING __attribute__((cleanup(mapping_close)))

struct mapping {
    void *bytes; /* NULL for an empty file */
    size_t size;
};

/* False for anything but a regular file. The descriptor is not needed afterwards. */
bool mapping_open(struct mapping *mapping, int fd);
/* Follows no link, and never leaves the folder. */
bool mapping_open_beneath(struct mapping *mapping, int folder, const char *path);
void mapping_close(struct mapping *mapping);

#endif
