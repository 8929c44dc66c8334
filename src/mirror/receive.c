#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "mirror/draft.h"
#include "mirror/scan.h"
#include "mirror/transfer.h"

enum {
    IN_MEMORY_MAX = 128 << 10,
    /* A lock of ours is held for one rename. */
    LOCK_AGE_MAX_SECONDS = 10,
};

/* A file with no name, so that neither a reader nor a kill finds part of one. */
static int open_spool(const struct replica *replica)
{
    const int fd = openat(replica->top, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    const struct draft draft = draft_new(0, DRAFT_ANY_VERSION);
    const int named =
        file_open_beneath(replica->top, draft.name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR);
    if (named >= 0)
        unlinkat(replica->top, draft.name, 0);
    return named;
}

static int copy_kept(struct file_transfer *transfer)
{
    const struct item *item = transfer->item;
    struct stamp stamp;
    struct stat copy;
    AUTO_CLOSE int old = replica_open_file(&item->inventory->replica, item->path, &stamp);

    if (old < 0 || !stamp_equal(&stamp, &item->state.stamp) ||
        !version_equal(&item->state.mine, &transfer->old))
        return ESTALE;
    if (replica_copy_bytes(old, transfer->fd) < 0 || ftruncate(transfer->fd, transfer->kept) < 0 ||
        fstat(transfer->fd, &copy) < 0)
        return errno;
    transfer->stored = copy.st_blocks * S_BLKSIZE;
    return 0;
}

bool receive_begin(struct file_transfer *transfer)
{
    const int64_t kept = transfer->kept;

    if (transfer->stage != STAGE_WAITING || kept < 0 || kept % VERSION_BLOCK != 0 ||
        kept > MIN(transfer->old.size, transfer->new.size) ||
        (kept && !S_ISREG(transfer->new.mode)))
        return false;
    transfer->stage = STAGE_BEGUN;
    transfer->offset = kept;
    if (!kept && transfer->new.size <= IN_MEMORY_MAX) {
        const size_t size = (size_t)transfer->new.size;

        memset(buf_reserve(&transfer->bytes, size), 0, size);
        buf_commit(&transfer->bytes, size);
        transfer->stored = roundup(transfer->new.size, VERSION_BLOCK);
        return true;
    }
    transfer->fd = open_spool(&transfer->item->inventory->replica);
    transfer->failure = transfer->fd < 0 ? errno : kept ? copy_kept(transfer) : 0;
    return true;
}

bool receive_data(struct file_transfer *transfer, struct reader *message)
{
    const int64_t offset = (int64_t)reader_u64(message), count = (int64_t)message->left;

    if (message->failed || transfer->stage != STAGE_BEGUN || offset < transfer->offset ||
        offset % VERSION_BLOCK != 0 || count == 0 || offset > transfer->new.size - count)
        return false;
    transfer->offset = offset + count;
    if (transfer->bytes.data) {
        memcpy(transfer->bytes.data + offset, message->next, message->left);
    } else if (!transfer->failure) {
        transfer->stored += roundup(count, VERSION_BLOCK);
        if (lseek(transfer->fd, offset, SEEK_SET) < 0 ||
            fd_write_all(transfer->fd, message->next, message->left) < 0)
            transfer->failure = errno;
    }
    return true;
}

bool receive_end(struct file_transfer *transfer, struct reader *message)
{
    const bool was_missed = reader_u32(message) != 0;
    const uint64_t hash = reader_u64(message);

    if (message->failed || transfer->stage != STAGE_BEGUN)
        return false;
    transfer->stage = STAGE_ENDED;
    transfer->was_missed = was_missed;
    if (was_missed) {
        transfer->failure = ESTALE;
        return true;
    }
    if (version_has_bytes(&transfer->new))
        transfer->new.hash = hash;
    if (!transfer->failure && transfer->fd >= 0 && ftruncate(transfer->fd, transfer->new.size) < 0)
        transfer->failure = errno;
    return !S_ISLNK(transfer->new.mode) || strlen(transfer->bytes.data) == transfer->bytes.length;
}

bool install_check(struct file_transfer *transfer, const bool *is_broken)
{
    struct item *item = transfer->item;

    if (transfer->failure)
        return false;
    item_look(item);
    if (!version_equal(&item->state.mine, &transfer->old) ||
        !S_ISDIR(item->parent->state.mine.mode))
        transfer->failure = ESTALE;
    else if (*is_broken && (transfer->flags & TRANSFER_DEPENDENT))
        transfer->failure = EAGAIN;
    return !transfer->failure;
}

/*
 * Git only needs the name to be taken. Ours is a link that names its maker, so that one which a
 * kill has left can be told from git's own and broken.
 */
static int take_lock(const struct replica *replica, const char *path, struct stamp *lock)
{
    const struct draft maker = draft_new(0, 0);
    const struct content link = {.mode = S_IFLNK, .bytes = maker.name};
    AUTO_BUF struct buf holder = {.max = PATH_MAX};
    struct stamp held;

    if (replica_stat(replica, path, &held) < 0)
        return errno;
    if (held.mode && (!S_ISLNK(held.mode) || replica_read(replica, path, &holder, &held) < 0 ||
                      !draft_is_name(buf_text(&holder)) ||
                      (!draft_is_litter(buf_text(&holder), false, 0) &&
                       held.ctime > stamp_now() - LOCK_AGE_MAX_SECONDS * STAMP_SECOND)))
        return EAGAIN;
    return replica_put(replica, path, &link, &held, lock) < 0 ? errno : 0;
}

static int put(const struct file_transfer *transfer, struct stamp *written)
{
    const struct item *item = transfer->item;
    const struct replica *replica = &item->inventory->replica;
    const struct content content = {
        .mode = transfer->new.mode,
        .mtime = transfer->new.mtime,
        .is_dated = true,
        .bytes = transfer->bytes.data,
        .length = transfer->bytes.length,
        .fd = transfer->fd,
        .is_unnamed = transfer->fd >= 0,
    };
    const struct stamp *expected = &item->state.stamp;
    const bool rewrites =
        (transfer->flags & TRANSFER_IN_PLACE) && S_ISREG(expected->mode) && S_ISREG(content.mode);

    if ((rewrites ? replica_rewrite : replica_put)(replica, item->path, &content, expected,
                                                   written))
        return errno;
    return 0;
}

/* Whether the far end's packed-refs has changed since the plan; see dispute_if_repacked(). */
static bool would_hide_packed_ref(const struct file_transfer *transfer)
{
    if (transfer->way != WAY_OUT || transfer->old.mode)
        return false;
    struct item *packed = item_packed_refs(transfer->item, true);
    if (!packed)
        return false;
    item_look(packed);
    return !version_same_content(&packed->state.mine, &packed->state.far);
}

static int put_locked(const struct file_transfer *transfer, struct stamp *written)
{
    const struct replica *replica = &transfer->item->inventory->replica;
    AUTO_FREE char *path = xasprintf("%s.lock", transfer->item->path);
    struct stamp lock;
    int failure = take_lock(replica, path, &lock);

    if (failure)
        return failure;
    failure = would_hide_packed_ref(transfer) ? ESTALE : put(transfer, written);
    replica_put(replica, path, &(struct content){0}, &lock, NULL);
    return failure;
}

void install(struct file_transfer *transfer, bool *is_broken)
{
    struct stamp written = {0};

    if (!transfer->failure) {
        transfer->failure =
            (transfer->flags & TRANSFER_LOCKED ? put_locked : put)(transfer, &written);
        if (!transfer->failure) {
            item_adopt(transfer->item, &transfer->new, &written);
            return;
        }
    }
    item_mark_stale(transfer->item);
    *is_broken |= (transfer->flags & TRANSFER_FOUNDATION) != 0;
}
