#include "workspace/sync/transfer.h"

#include <errno.h>
#include <string.h>

#include "workspace/sync/archive_log.h"
#include "workspace/sync/nested.h"

/* Above this, `diff` shows no contents, so there is no need to store any. */
#define SNAPSHOT_MAX (8 * MIB)

enum {
    /* A write in the same tick of the kernel's clock as the last leaves the stamp as it was. */
    TICK_MS = 10
};

static enum side other(enum side side)
{
    return side == SIDE_USER ? SIDE_SANDBOX : SIDE_USER;
}

static struct change_key key_of(const struct transfer *transfer)
{
    return (struct change_key){.kind = CHANGE_FILE, .name = transfer->path};
}

/* Under an overlay the base of a file is the user's own, as the sandbox saw it at launch. */
static void see_through(struct transfer *transfer, struct stamp base[SIDE_COUNT])
{
    const struct sync_options *options = &transfer->sync->options;
    const struct stamp *user = &transfer->now[SIDE_USER];

    if (!transfer->now[SIDE_SANDBOX].mode && !transfer->whiteout) {
        transfer->now[SIDE_USER] = (struct stamp){0};
        return;
    }
    /* On another machine it saw nothing there, so a file of the same name is a conflict. */
    if (S_ISDIR(user->mode) || (!options->mirrored && user->ctime < options->launched))
        base[SIDE_USER] = *user;
    if (transfer->whiteout)
        base[SIDE_SANDBOX] = *user;
}

bool transfer_begin(struct transfer *transfer, struct sync *sync, struct node *node)
{
    struct stamp base[SIDE_COUNT] = {node->base[SIDE_USER], node->base[SIDE_SANDBOX]};
    struct stamp *now = transfer->now;
    const bool empty = sync->options.fresh && sync->phase == SYNC_LAUNCH && !node->children;

    *transfer = (struct transfer){.sync = sync, .node = node, .path = node_path(node)};
    if (replica_stat(&sync->sides[SIDE_USER], transfer->path, &now[SIDE_USER]) < 0)
        now[SIDE_USER] = base[SIDE_USER];
    if (!empty &&
        replica_stat(&sync->sides[SIDE_SANDBOX], transfer->path, &now[SIDE_SANDBOX]) < 0) {
        sync_fail(sync, node, "read");
        return false;
    }
    transfer->whiteout = S_ISCHR(now[SIDE_SANDBOX].mode);
    if (transfer->whiteout || nested_is_twin(node))
        now[SIDE_SANDBOX] = (struct stamp){0};
    transfer->aliased = now[SIDE_USER].mode && !sync_is_detached(sync) && !node_is_users_name(node);
    if (transfer->aliased || policy_is_dot_git(node->name))
        now[SIDE_USER] = (struct stamp){0};
    /* Once it is gone it must differ from its base, or it would never be forgotten. */
    if (node_is_left_over(node) && (now[SIDE_USER].mode || now[SIDE_SANDBOX].mode))
        base[SIDE_USER] = base[SIDE_SANDBOX] = (struct stamp){0};
    if (!base[SIDE_SANDBOX].mode && node_is_below(node, NODE_OVERLAY))
        see_through(transfer, base);
    if (node->sharing == SHARING_SECRET || sync_is_detached(sync))
        base[SIDE_USER] = now[SIDE_USER];
    /* Keeping the user's version links to it, and a kill or a full disk may have come just then. */
    if (base[SIDE_USER].ctime > 0 && reconcile(base, now) == SYNC_CONFLICT &&
        stamp_identity(&base[SIDE_USER]) == stamp_identity(&now[SIDE_USER]))
        base[SIDE_USER] = now[SIDE_USER];
    transfer->action = reconcile(base, now);
    return true;
}

void transfer_end(struct transfer *transfer)
{
    alloc_free(TAKE(transfer->path));
}

static void save(struct sync *sync, struct node *node)
{
    archive_save(&sync->archive, node);
    /* A copy that is still being made is thrown away after a kill. */
    const bool urgent = !sync->options.fresh || sync->phase != SYNC_LAUNCH ||
                        sync->archive.unwritten.length > (size_t)MIB;
    if (urgent && archive_flush(&sync->archive) < 0)
        sync_fail(sync, node, "record");
}

void transfer_agree(const struct transfer *transfer)
{
    struct node *node = transfer->node;
    const struct change_key key = key_of(transfer);

    if (node->hold)
        history_release(transfer->sync->history, &key);
    node->hold = HOLD_NONE;
    node->flags &= (uint16_t) ~(NODE_DIVERGED | NODE_DELETED);
    node->flags |= transfer->whiteout ? NODE_DIVERGED : 0;
    memcpy(node->base, transfer->now, sizeof node->base);
    if (node_has_base(node) || node->saved)
        save(transfer->sync, node);
}

static bool is_racy(const struct stamp *stamp)
{
    const int64_t age = stamp_now() - stamp->ctime;

    return S_ISREG(stamp->mode) && age >= 0 && age < TICK_MS * MILLISECOND;
}

static void look_again(const struct transfer *transfer)
{
    node_mark(transfer->node, NODE_DIRTY);
    sync_schedule(transfer->sync, TICK_MS);
}

/* `racy` is from before the source was read. Such a stamp proves nothing, so it is spoilt. */
static void agree_on_copy(struct transfer *transfer, enum side from, bool racy)
{
    if (racy && (from == SIDE_USER || transfer->sync->phase == SYNC_LIVE)) {
        transfer->now[from].ctime = -1;
        look_again(transfer);
    }
    transfer_agree(transfer);
}

bool transfer_if_same(struct transfer *transfer, enum side to)
{
    const struct replica *sides = transfer->sync->sides;
    struct stamp *now = transfer->now;
    const enum side from = other(to);
    const bool racy = is_racy(&now[from]);

    if (now[to].mode != now[from].mode || now[to].size != now[from].size ||
        !replica_same_bytes(&sides[to], transfer->path, &now[to], &sides[from], transfer->path,
                            &now[from]))
        return false;
    /* Tools reload their settings when those are touched, so there not even the time crosses. */
    if (now[to].mtime != now[from].mtime && !sync_is_detached(transfer->sync) &&
        transfer->node->sharing == SHARING_SYNCED &&
        (to == SIDE_SANDBOX || !policy_reads(transfer->sync->policy, transfer->path, now[to].mode)))
        replica_touch(&sides[to], transfer->path, now[from].mtime, &now[to]);
    agree_on_copy(transfer, from, racy);
    return true;
}

static int put(struct transfer *transfer, enum side to, const struct content *content,
               struct change *change)
{
    struct sync *sync = transfer->sync;
    const struct replica *replica = &sync->sides[to];
    const struct stamp expected = transfer->now[to];
    struct stamp *written = &transfer->now[to];

    if (to == SIDE_USER)
        return history_put(sync->history, replica, change, content, &expected, written);
    if (transfer->whiteout && replica_remove(replica, transfer->path) < 0)
        return -1;
    transfer->whiteout = false;
    if (sync->options.fresh && sync->phase == SYNC_LAUNCH && !expected.mode)
        return replica_create(replica, transfer->path, content, written);
    return replica_put(replica, transfer->path, content, &expected, written);
}

static enum hold check(const struct transfer *transfer, const struct buf *after)
{
    struct sync *sync = transfer->sync;
    const struct stamp *user = &transfer->now[SIDE_USER];
    AUTO_BUF struct buf before = {.max = POLICY_CONTENT_MAX};
    const bool has_before =
        after && user->mode && !S_ISDIR(user->mode) &&
        replica_read(&sync->sides[SIDE_USER], transfer->path, &before, NULL) == 0;
    const struct proposal proposal = {
        .path = transfer->path,
        .mode = transfer->now[SIDE_SANDBOX].mode,
        .old_mode = user->mode,
        .after = after,
        .before = has_before ? &before : NULL,
    };

    if (policy_is_dot_git(transfer->node->name))
        return nested_hold(sync, transfer->path);
    if (transfer->aliased)
        return HOLD_CONFLICT;
    if (node_is_below(transfer->node, NODE_BARE))
        return HOLD_REPOSITORY;
    enum hold hold = policy_check(sync->policy, &proposal);
    if ((hold == HOLD_RUNS || hold == HOLD_LINK || hold == HOLD_SECRET) &&
        policy_trusts_history(transfer->path) &&
        !policy_guards_secret(sync->policy, transfer->path) &&
        transfer->node->sharing == SHARING_SYNCED &&
        (proposal.mode
             ? after && repositories_vouch(sync->repositories, transfer->path, proposal.mode, after)
             : repositories_explain(sync->repositories, transfer->path) == ABSENCE_CHECKED_OUT))
        hold = HOLD_NONE;
    if (!hold && sync->options.clone)
        return HOLD_CLONE;
    return !hold && sync->options.damaged ? HOLD_CRASH : hold;
}

enum hold transfer_check_deletion(const struct transfer *transfer)
{
    return check(transfer, NULL);
}

/* A folder comes into being with the first thing that crosses in it, and so is journalled too. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static int provide_folder(struct sync *sync, struct node *folder, enum side to)
{
    AUTO_TRANSFER struct transfer transfer = {0};

    if (!folder->parent || S_ISDIR(folder->base[to].mode))
        return 0;
    if (provide_folder(sync, folder->parent, to) < 0 || !transfer_begin(&transfer, sync, folder))
        return -1;
    const struct stamp *source = &transfer.now[other(to)], *target = &transfer.now[to];
    struct change change = {.key = key_of(&transfer), .after = history_describe(source)};

    if (!S_ISDIR(source->mode)) {
        errno = ESTALE;
        return -1;
    }
    /* Both sides have made it. Its own turn comes after its files, and settles the mode. */
    if (S_ISDIR(target->mode) && target->mode != source->mode)
        return 0;
    if (!S_ISDIR(target->mode)) {
        errno = ENOTDIR;
        if (transfer.aliased || (target->mode && (!stamp_equal(target, &folder->base[to]) ||
                                                  (to == SIDE_USER && check(&transfer, NULL)))))
            return -1;
        change.ignored = to == SIDE_USER && policy_ignores(sync->policy, transfer.path, true);
        if (put(&transfer, to, &(struct content){.mode = source->mode}, &change) < 0)
            return -1;
    }
    transfer_agree(&transfer);
    return 0;
}

static int open_source(struct transfer *transfer, enum side from, struct content *content,
                       struct buf *storage)
{
    struct stamp *stamp = &transfer->now[from], opened;

    *content = (struct content){.mode = stamp->mode, .fd = -1};
    if (!stamp->mode || S_ISDIR(stamp->mode))
        return 0;
    if (replica_content(&transfer->sync->sides[from], transfer->path, content, storage, &opened) <
        0)
        return -1;
    if (stamp_equal(&opened, stamp))
        return 0;
    fd_close(&content->fd);
    errno = ESTALE;
    return -1;
}

static bool has_moved_on(void)
{
    return errno == ESTALE || errno == ENOENT;
}

void transfer_inward(struct transfer *transfer)
{
    struct sync *sync = transfer->sync;
    const mode_t mode = transfer->now[SIDE_USER].mode;
    const bool racy = is_racy(&transfer->now[SIDE_USER]);
    AUTO_BUF struct buf storage = {0};
    struct content content;

    if (open_source(transfer, SIDE_USER, &content, &storage) < 0) {
        if (has_moved_on())
            look_again(transfer);
        else if (sync->phase == SYNC_LAUNCH)
            strv_add(&sync->unreadable, transfer->path);
        return;
    }
    AUTO_CLOSE int source = content.fd;
    /* The user may have put a token in it since the scan. */
    if (S_ISREG(mode) && policy_may_be_secret(transfer->node->name) &&
        policy_sharing(sync->policy, transfer->path, false, false) == SHARING_SECRET) {
        look_again(transfer);
        return;
    }
    if ((!mode || provide_folder(sync, transfer->node->parent, SIDE_SANDBOX) == 0) &&
        put(transfer, SIDE_SANDBOX, &content, NULL) == 0)
        agree_on_copy(transfer, SIDE_USER, racy);
    else if (errno == ENOTEMPTY && !mode)
        transfer_agree(transfer); /* the sandbox keeps the folder, for its own things there */
    else if (has_moved_on())
        look_again(transfer);
    else if (errno != ENOTEMPTY && errno != ENOTDIR) /* those wait for a conflict's end */
        sync_fail(sync, transfer->node, "copy in");
}

/*
 * What the sandbox started from, so that a diff shows its change and none of the user's. If the
 * user has changed the file since, git may still have that version; if not, this is a conflict.
 */
static void find_original(const struct transfer *transfer, struct change *change)
{
    struct sync *sync = transfer->sync;
    const struct stamp *user = &transfer->now[SIDE_USER], *base = &transfer->node->base[SIDE_USER];
    AUTO_BUF struct buf bytes = {.max = SNAPSHOT_MAX};

    if (!base->mode && node_is_below(transfer->node, NODE_OVERLAY))
        base = user;
    change->before = history_describe(base);
    if (!base->mode || !change->after.mode || change->ignored || base->size > SNAPSHOT_MAX)
        return;
    if (stamp_identity(base) != stamp_identity(user)) {
        if (repositories_base_blob(sync->repositories, transfer->path, &bytes) &&
            bytes.length == (size_t)base->size &&
            history_store(sync->history, &bytes, base->mode, &change->before) == 0)
            return;
        change->hold = change->hold == HOLD_CLONE ? HOLD_CONFLICT : change->hold;
    }
    if (history_snapshot(sync->history, &sync->sides[SIDE_USER], transfer->path, user,
                         &change->before) < 0)
        change->before = history_describe(user);
    change->before.has_moved_on = stamp_identity(base) != stamp_identity(user);
}

static bool is_version(const struct version *version, const struct stamp *stamp)
{
    return version->mode == stamp->mode && version->size == stamp->size &&
           version->mtime == stamp->mtime;
}

bool transfer_is_held(const struct transfer *transfer)
{
    const struct node *node = transfer->node;

    return node->hold && node->held[SIDE_SANDBOX] == stamp_identity(&transfer->now[SIDE_SANDBOX]);
}

/* Takes `after`, which may only describe the sandbox's version. */
static void hold_version(const struct transfer *transfer, enum hold hold, struct version after)
{
    struct sync *sync = transfer->sync;
    struct node *node = transfer->node;
    const struct stamp *now = transfer->now, *sandbox = &now[SIDE_SANDBOX];
    const bool racy = sync->phase == SYNC_LIVE && is_racy(sandbox);
    struct change change = {
        .key = key_of(transfer),
        .after = after,
        .hold = hold,
        .ignored = policy_ignores(sync->policy, transfer->path, S_ISDIR(sandbox->mode)),
        .carried = sync->phase == SYNC_LAUNCH && !sync->options.clone && transfer_is_held(transfer),
    };
    const struct change *earlier = history_held(sync->history, &change.key);

    if (earlier && node->hold == hold && transfer_is_held(transfer)) {
        history_discard(sync->history, &change.after);
        node->held[SIDE_USER] = stamp_identity(&now[SIDE_USER]);
        return;
    }
    /* `apply` has taken the earlier one, so this change starts from there. */
    if (earlier && is_version(&earlier->after, &now[SIDE_USER])) {
        history_release(sync->history, &change.key);
        node->base[SIDE_USER] = now[SIDE_USER];
        earlier = NULL;
    }
    if (!*after.stored && !policy_is_dot_git(node->name) &&
        (sandbox->size > SNAPSHOT_MAX ? history_link : history_snapshot)(
            sync->history, &sync->sides[SIDE_SANDBOX], transfer->path, sandbox, &change.after) <
            0) {
        if (has_moved_on())
            look_again(transfer);
        else
            sync_fail(sync, node, "keep the sandbox's");
        return;
    }
    if (!earlier || !*earlier->before.stored)
        find_original(transfer, &change);
    if (history_add(sync->history, &change) < 0) {
        sync_fail(sync, node, "record");
        return;
    }
    sync->carries_holds |= sync->phase == SYNC_LAUNCH && hold_stays_inside(hold);
    node->hold = (uint8_t)hold;
    node->flags |= NODE_DIVERGED;
    node->held[SIDE_USER] = stamp_identity(&now[SIDE_USER]);
    node->held[SIDE_SANDBOX] = racy ? 0 : stamp_identity(sandbox);
    if (racy)
        look_again(transfer);
    save(sync, node);
}

void transfer_hold(const struct transfer *transfer, enum hold hold)
{
    hold_version(transfer, hold, history_describe(&transfer->now[SIDE_SANDBOX]));
}

static int read_content(const struct content *content, struct buf *bytes)
{
    if (content->bytes)
        buf_add(bytes, content->bytes, content->length);
    return (!content->bytes && fd_read_all(content->fd, bytes) < 0) || bytes->overflowed ? -1 : 0;
}

static void on_refusal(struct transfer *transfer)
{
    const bool deletes = !transfer->now[SIDE_SANDBOX].mode;

    if (has_moved_on())
        look_again(transfer);
    else if (errno == ENOSPC || errno == EDQUOT)
        sync_fail(transfer->sync, transfer->node, "write");
    else if (errno == ENOTEMPTY && deletes)
        transfer_agree(transfer); /* the user keeps the folder, for what the sandbox never saw */
    else
        transfer_hold(transfer,
                      errno == ENOTEMPTY || errno == ENOTDIR ? HOLD_CONFLICT : HOLD_FAILED);
}

/*
 * The sandbox can rewrite a file at any moment, so a verdict on its bytes would say nothing about
 * the bytes that a later read copies. Where the policy reads a file, it therefore reads a snapshot
 * that the sandbox cannot reach, and the user gets that same snapshot. Any other file is judged by
 * its path and type alone, and open_source() refuses one whose type has changed since.
 */
void transfer_outward(struct transfer *transfer)
{
    struct sync *sync = transfer->sync;
    const struct stamp *sandbox = &transfer->now[SIDE_SANDBOX];
    const bool has_bytes = (S_ISREG(sandbox->mode) || S_ISLNK(sandbox->mode)) &&
                           !policy_is_dot_git(transfer->node->name);
    const bool reads = has_bytes && policy_reads(sync->policy, transfer->path, sandbox->mode);
    const bool racy = is_racy(sandbox);
    const mode_t mode = sandbox->mode ? sandbox->mode : transfer->now[SIDE_USER].mode;
    AUTO_BUF struct buf storage = {0}, bytes = {.max = POLICY_CONTENT_MAX};
    struct content content = {.mode = sandbox->mode, .fd = -1};
    struct change change = {
        .key = key_of(transfer),
        .after = history_describe(sandbox),
        .ignored = policy_ignores(sync->policy, transfer->path, S_ISDIR(mode)),
    };
    const bool stores = has_bytes && (reads || !change.ignored) && sandbox->size <= SNAPSHOT_MAX;

    if (stores ? history_snapshot(sync->history, &sync->sides[SIDE_SANDBOX], transfer->path,
                                  sandbox, &change.after) < 0 ||
                     history_content(sync->history, &change.after, &content, &storage) < 0
               : has_bytes && open_source(transfer, SIDE_SANDBOX, &content, &storage) < 0) {
        if (has_moved_on())
            look_again(transfer);
        else
            sync_fail(sync, transfer->node, "keep the sandbox's");
        history_discard(sync->history, &change.after);
        return;
    }
    AUTO_CLOSE int source = content.fd;
    const bool was_read = reads && stores && read_content(&content, &bytes) == 0;
    const enum hold hold = check(transfer, was_read ? &bytes : NULL);

    if (hold) {
        hold_version(transfer, hold, change.after);
    } else if (sandbox->mode && provide_folder(sync, transfer->node->parent, SIDE_USER) < 0) {
        const int cause = errno;
        history_discard(sync->history, &change.after);
        errno = cause;
        on_refusal(transfer);
    } else if (put(transfer, SIDE_USER, &content, &change) < 0) {
        on_refusal(transfer);
    } else {
        agree_on_copy(transfer, SIDE_SANDBOX, racy);
    }
}

/* The archive forgets first: a kill then leaves a conflict, and not a deletion to pass on. */
void transfer_reset(struct transfer *transfer)
{
    struct sync *sync = transfer->sync;
    struct node *node = transfer->node;

    node->base[SIDE_USER] = node->base[SIDE_SANDBOX] = (struct stamp){0};
    node->hold = HOLD_NONE;
    node->flags &= (uint16_t) ~(NODE_DIVERGED | NODE_DELETED | NODE_DISCARDED);
    save(sync, node);
    if (!nested_is_twin(node) && replica_remove(&sync->sides[SIDE_SANDBOX], transfer->path) < 0)
        sync_fail(sync, node, "remove the sandbox's");
}
