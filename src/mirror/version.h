/* What is at a path, in terms that hold on both machines. */
#ifndef MIRROR_VERSION_H
#define MIRROR_VERSION_H

#include "base/units.h"
#include "mirror/replica.h"

/*
 * A larger file is known by its size and mtime, so that no look at one takes long. It is therefore
 * sent whole when it grows. A write through a memory map that leaves the mtime as it is crosses
 * when the file is unmapped, but only up to this size.
 */
#define VERSION_HASHED_MAX (32 * MIB)
/* A larger one counts as a special file. */
#define VERSION_SIZE_MAX (4096 * GIB)
#define VERSION_BLOCK 4096

/* Two kinds that never cross: a FIFO, socket or device, and what could not be looked at. */
#define VERSION_SPECIAL S_IFIFO
#define VERSION_UNKNOWN S_IFSOCK

/* Nothing has a `mode` of 0, and only files and links have more than a mode. */
struct file_version {
    int64_t size;
    int64_t mtime;
    uint64_t hash; /* for a large file 0, unless it was rewritten with its size and mtime kept */
    mode_t mode;
};

/* With no hash yet. */
struct file_version version_of(const struct stamp *stamp);
bool version_equal(const struct file_version *left, const struct file_version *right);
/* Whether they differ in nothing, or only in that one was touched. */
bool version_same_content(const struct file_version *left, const struct file_version *right);
bool version_has_bytes(const struct file_version *version);
bool version_crosses(const struct file_version *version);

/*
 * A file's hash is the sum of its blocks' hashes, and a block of zeros adds nothing. So holes cost
 * no time, and a file that grew is hashed from where it ended. It is no defence against chosen
 * collisions, which could only hide a change from the side that made it. Offsets are whole blocks.
 */
uint64_t version_hash(const void *bytes, size_t count, int64_t offset);
/* Adds a part of a file to *hash. Returns 0, or -1 with errno set. */
int version_hash_file(int fd, int64_t start, int64_t end, uint64_t *hash);
/* The first block from `offset` on that is no hole, or `end`. */
int64_t version_next_data(int fd, int64_t offset, int64_t end);

void version_write(struct buf *out, const struct file_version *version);
/* Fails the reader unless version_of() could have given it. */
struct file_version version_read(struct reader *reader);

#endif
