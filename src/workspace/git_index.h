/* Finds the nested repositories that git's index names: `git status` runs git in each of them. */
#ifndef WORKSPACE_GIT_INDEX_H
#define WORKSPACE_GIT_INDEX_H

#include "base/buf.h"
#include "base/status.h"

#define GIT_INDEX_SIZE_MAX ((int64_t)512 << 20)
#define GIT_INDEX_PATH_MAX ((size_t)64 << 10)
#define GIT_INDEX_LINKS_MAX 4096
#define GIT_SHA1_SIZE 20
#define GIT_SHA256_SIZE 32

/* Start with `hash_size` set, and the rest 0. */
struct git_index_scan {
    size_t hash_size;
    uint32_t version; /* 0 until the header is read */
    uint32_t entries_left;
    struct buf name;  /* of the last entry */
    struct buf links; /* their paths, each with its NUL; a split index may hold empty ones */
    size_t link_count;
    bool too_large; /* past one of our limits, where git itself would go on */
    bool indirect;  /* git may find more: it is split or sparse, or has an offset table */
};

/* Takes the whole entries from the front of `input`. Call it again with more, until it is done. */
enum parse_result git_index_scan_feed(struct git_index_scan *scan, struct buf *input);
/* Feeds it a whole file, a piece at a time. */
void git_index_scan_file(struct git_index_scan *scan, int fd);
void git_index_scan_free(struct git_index_scan *scan);

#endif
