#include "workspace/sync/archive_log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "workspace/hold.h"

#define CHUNK_SIZE ((size_t)MIB)

enum {
    RECORDS_SLACK = 1000,
    /* A node's `saved`: these two bits, and its sharing above them. */
    SAVED_PRESENT = 1 << 0,
    SAVED_DIVERGED = 1 << 1,
    SAVED_SHARING_SHIFT = 2,
    SAVED_LIMIT = 4 << SAVED_SHARING_SHIFT,
};

struct stored_stamp {
    uint64_t inode;
    int64_t size;
    int64_t mtime;
    int64_t ctime;
};

/* In this machine's byte order, as its inode numbers are of no use elsewhere. The path follows. */
struct archive_record {
    struct stored_stamp base[SIDE_COUNT];
    uint64_t held[SIDE_COUNT];
    uint16_t mode[SIDE_COUNT];
    uint16_t path_size; /* with its NUL */
    uint8_t hold;
    uint8_t saved; /* 0 removes the node, and all below it */
};

static uint8_t summary_of(const struct node *node)
{
    return (uint8_t)(SAVED_PRESENT | (node->flags & NODE_DIVERGED ? SAVED_DIVERGED : 0) |
                     node->sharing << SAVED_SHARING_SHIFT);
}

static void add_record(struct buf *log, const struct node *node)
{
    AUTO_FREE char *path = node_path(node);
    struct archive_record record = {
        .path_size = (uint16_t)(strlen(path) + 1),
        .hold = node->hold,
        .saved = node->saved,
    };

    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct stamp *base = &node->base[side];
        record.base[side] =
            (struct stored_stamp){base->inode, base->size, base->mtime, base->ctime};
        record.mode[side] = (uint16_t)base->mode;
        record.held[side] = node->held[side];
    }
    buf_add(log, &record, sizeof record);
    buf_add_string(log, path);
}

static void restore(struct node *node, const struct archive_record *record)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct stored_stamp *base = &record->base[side];
        node->base[side] =
            (struct stamp){base->inode, base->size, base->mtime, base->ctime, record->mode[side]};
        node->held[side] = record->held[side];
    }
    node->hold = record->hold;
    node->saved = record->saved;
    node->sharing = record->saved >> SAVED_SHARING_SHIFT;
    node->flags = record->saved & SAVED_DIVERGED ? NODE_DIVERGED : 0;
}

size_t archive_parse(struct archive *archive, const char *bytes, size_t count)
{
    struct archive_record record;
    size_t used = 0;

    while (count - used > sizeof record) {
        const char *path = bytes + used + sizeof record;

        memcpy(&record, bytes + used, sizeof record);
        if (record.path_size > count - used - sizeof record || record.path_size > PATH_MAX ||
            strnlen(path, record.path_size) + 1 != record.path_size || !*path ||
            record.hold >= HOLD_COUNT || record.saved >= SAVED_LIMIT)
            break;
        struct node *node = archive_find(archive, path, record.saved);
        if (node && record.saved)
            restore(node, &record);
        else if (node)
            archive_remove(archive, node);
        used += sizeof record + record.path_size;
        archive->records++;
    }
    return used;
}

int archive_open(struct archive *archive, const char *path, struct error *error)
{
    AUTO_FREE char *chunk = xcalloc(CHUNK_SIZE, 1);
    off_t whole = 0;

    archive->path = xstrdup(path);
    archive->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    for (ssize_t got;
         archive->fd >= 0 && (got = pread(archive->fd, chunk, CHUNK_SIZE, whole)) >= 0;) {
        const size_t used = archive_parse(archive, chunk, (size_t)got);

        whole += (off_t)used;
        /* What a kill or a full disk left of a record would swallow the next. */
        if (used == 0 && (got == 0 || ftruncate(archive->fd, whole) == 0))
            return 0;
        if (used == 0)
            break;
    }
    return error_errno(error, "cannot read %s", path);
}

void archive_save(struct archive *archive, struct node *node)
{
    node->saved = summary_of(node);
    add_record(&archive->unwritten, node);
    archive->records++;
}

void archive_forget(struct archive *archive, struct node *node)
{
    if (node->saved || node->children) {
        node->saved = 0;
        add_record(&archive->unwritten, node);
        archive->records++;
    }
    archive_remove(archive, node);
}

int archive_flush(struct archive *archive)
{
    struct buf *queue = &archive->unwritten;

    while (queue->length > 0) {
        const ssize_t written = write(archive->fd, queue->data, queue->length);
        if (written < 0)
            return -1;
        buf_drop(queue, (size_t)written);
    }
    errno = ENOBUFS;
    return queue->overflowed ? -1 : 0;
}

static bool is_worth_saving(const struct node *node)
{
    return node_has_base(node) || node->hold || (node->flags & NODE_DIVERGED);
}

/* If it fails, the long log is still there, and is as good. */
static void compact(struct archive *archive)
{
    AUTO_BUF struct buf log = {.max = SIZE_MAX / 2};
    struct error ignored;
    size_t records = 0;

    for (const struct node *node = archive->root; (node = node_next(node, archive->root));) {
        if (node->saved) {
            add_record(&log, node);
            records++;
        }
    }
    if (file_write_scratch(archive->path, buf_text(&log), log.length, S_IRUSR | S_IWUSR, &ignored) <
        0)
        return;
    fd_close(&archive->fd);
    archive->fd = open(archive->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    archive->records = records;
}

int archive_checkpoint(struct archive *archive)
{
    for (struct node *node = archive->root; (node = node_next(node, archive->root));) {
        if (node->saved != summary_of(node) && (node->saved || is_worth_saving(node)))
            archive_save(archive, node);
    }
    if (archive_flush(archive) < 0)
        return -1;
    buf_free(&archive->unwritten);
    if (archive->records > archive->count + archive->count / 2 + RECORDS_SLACK)
        compact(archive);
    return 0;
}
