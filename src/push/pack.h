/*
 * Reads commits, tags and trees out of git's pack format; blobs are only searched. Pure.
 * Nothing here is believed: the caller checks each object against its id.
 */
#ifndef PUSH_PACK_H
#define PUSH_PACK_H

#include "base/buf.h"
#include "base/decoy.h"

#define PACK_HEADER_SIZE 12
/* A larger object counts as unreadable. */
#define PACK_OBJECT_MAX ((size_t)1 << 20)

struct pack {
    const uint8_t *bytes;
    size_t size;
    size_t id_size;
    /* Where in this pack the object lies, or 0. */
    size_t (*find)(const void *context, const char *id);
    const void *context;
    bool trees; /* pack_read() reads those too */
};

/* Whether the entry is a whole commit or tag. A delta does not say what it is. */
bool pack_is_history(const struct pack *pack, size_t offset);

/*
 * Each of these takes the work that it does from *budget, which is counted in bytes unpacked, and
 * fails once that is spent.
 */

/* Appends the object as git hashes it: "TYPE SIZE", a NUL, and the contents. */
bool pack_read(const struct pack *pack, size_t offset, struct buf *object, int64_t *budget);
/* The offset of the entry after this one, or 0. */
size_t pack_next(const struct pack *pack, size_t offset, int64_t *budget);
/* Feeds every entry to the search, a delta as its instructions. False if some were not reached. */
bool pack_search(const struct pack *pack, struct decoy_search *search, int64_t *budget);
/* Inflates one zlib stream into `out`, or nowhere if NULL. Returns the bytes that it took, or 0. */
size_t pack_inflate(const uint8_t *bytes, size_t count, struct buf *out, int64_t *budget);

/* The offset that an index file of version 2 gives for the object, or 0. */
size_t pack_index_find(const uint8_t *index, size_t size, const char *id);

#endif
