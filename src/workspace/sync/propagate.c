#include "workspace/sync/propagate.h"

#include "base/clock.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/sync/archive_log.h"
#include "workspace/sync/deletions.h"
#include "workspace/sync/transfer.h"

enum {
    /* A large file crosses once it has been still for a while, or else now and then. */
    STILL_BYTES_PER_MS = 32 << 10,
    STILL_MS_MAX = 2000,
    OVERDUE_MS = 10000,
    OVERDUE_BYTES_PER_MS = 8 << 10,
    /* A small one that never rests, such as a log, crosses once in this time. */
    HOT_MS = 1000,
    HOT_CROSSINGS = 100,
    LISTEN_EVERY = 256, /* files: our own writes are news too, and would overflow the watch */
    PROGRESS_MS = 2000,
};

static int64_t age_ms(const struct stamp *stamp)
{
    const int64_t age = (stamp_now() - stamp->ctime) / MILLISECOND;

    return age < 0 ? INT64_MAX : age;
}

static int64_t wait_for_large(struct sync *sync, const struct stamp *source)
{
    const int64_t still = source->size / STILL_BYTES_PER_MS;
    const int64_t wait = (still < STILL_MS_MAX ? still : STILL_MS_MAX) - age_ms(source);

    if (wait <= 0 || source->size < MIB)
        return 0;
    if (!sync->overdue_ms)
        sync->overdue_ms = clock_ms() + OVERDUE_MS;
    if (clock_ms() < sync->overdue_ms + source->size / OVERDUE_BYTES_PER_MS)
        return wait;
    sync->overdue_ms = 0;
    return 0;
}

static bool must_wait(const struct transfer *transfer, enum side from, enum side to)
{
    struct node *node = transfer->node;
    const int64_t rest = age_ms(&node->base[to]);

    if (transfer->sync->phase != SYNC_LIVE || transfer->sync->hurried ||
        !S_ISREG(transfer->now[from].mode))
        return false;
    const int64_t wait = node->heat >= HOT_CROSSINGS && rest < HOT_MS
                             ? HOT_MS - rest
                             : wait_for_large(transfer->sync, &transfer->now[from]);
    if (wait > 0) {
        node_mark(node, NODE_PENDING);
        sync_schedule(transfer->sync, wait);
    } else if (rest > 2 * (int64_t)HOT_MS) {
        node->heat = 0;
    } else if (node->heat < HOT_CROSSINGS) {
        node->heat++;
    }
    return wait > 0;
}

/* Nobody honest turns a folder of the user's files into a repository while the user is away. */
static void alert_if_planted(const struct transfer *transfer)
{
    const struct sync *sync = transfer->sync;
    const struct node *folder = transfer->node->parent;

    if (sync->phase == SYNC_LAUNCH || !folder->parent || (folder->flags & NODE_CHECKOUT) ||
        !(policy_is_dot_git(transfer->node->name) || text_equal(transfer->node->name, "HEAD")))
        return;
    for (const struct node *child = folder->children; child; child = child->sibling) {
        AUTO_FREE char *path = node_path(child);
        const struct change_key key = {.kind = CHANGE_FILE, .name = path};

        if (child->base[SIDE_USER].mode && !history_first(sync->history, &key) &&
            repositories_track(sync->repositories, path)) {
            sync_report(sync, transfer->path, HOLD_REPOSITORY, "workspace.plant");
            return;
        }
    }
}

static void send_out(struct transfer *transfer)
{
    struct sync *sync = transfer->sync;
    struct node *node = transfer->node;
    const struct stamp source = transfer->now[SIDE_SANDBOX];
    const mode_t target = transfer->now[SIDE_USER].mode;
    const bool was_held = node->hold;

    if (!source.mode) {
        deletions_add(sync, node);
        return;
    }
    /* A new folder whose files are all held or the sandbox's own is not made. */
    if (S_ISDIR(source.mode) ? !target && node->children
                             : S_ISDIR(target) && deletions_wait_below(node))
        return;
    if (must_wait(transfer, SIDE_SANDBOX, SIDE_USER) || transfer_if_same(transfer, SIDE_USER))
        return;
    transfer_outward(transfer);
    if (!target && !S_ISDIR(source.mode) &&
        (node->base[SIDE_USER].mode || node->hold == HOLD_CLONE))
        deletions_note_arrival(sync, &source);
    if (!was_held && (node->hold == HOLD_REPOSITORY || node->hold == HOLD_WORKTREE))
        alert_if_planted(transfer);
}

static bool stays_inside(const struct transfer *transfer)
{
    const struct node *node = transfer->node;

    return !(node->flags & NODE_DISCARDED) && hold_stays_inside(node->hold) &&
           transfer->action == SYNC_OUTWARD && !S_ISDIR(transfer->now[SIDE_USER].mode) &&
           transfer_is_held(transfer);
}

/*
 * A session starts from what the user has. Only holds that honest work depends on, such as a hook,
 * stay in the copy. Anything else that differs there is in an earlier history already; or else it
 * is damage from a power cut, which must not cross, and goes into this history.
 */
static void reset_for_launch(struct sync *sync, struct node *node)
{
    AUTO_TRANSFER struct transfer transfer = {0};

    if (!(node->flags & NODE_DIVERGED) || !transfer_begin(&transfer, sync, node))
        return;
    const struct stamp *sandbox = &transfer.now[SIDE_SANDBOX];
    const bool recorded = transfer_is_held(&transfer);

    if (sync_is_detached(sync) ? !(node->flags & NODE_DISCARDED) : stays_inside(&transfer))
        return;
    if ((S_ISDIR(sandbox->mode) && !policy_is_dot_git(node->name)) ||
        transfer_if_same(&transfer, SIDE_SANDBOX))
        return;
    if (sandbox->mode && !recorded && !(node->flags & NODE_DISCARDED)) {
        /* A repository cannot be snapshotted, so it stays until the user says otherwise. */
        if (policy_is_dot_git(node->name))
            return;
        transfer_hold(&transfer, transfer.action == SYNC_CONFLICT ? HOLD_CONFLICT : HOLD_CRASH);
        if (!transfer_is_held(&transfer))
            return;
    }
    transfer_reset(&transfer);
}

/* A folder that only the sandbox has stays for the sake of what is still in it, if anything is. */
static bool keeps_folder_at_launch(struct transfer *transfer)
{
    struct sync *sync = transfer->sync;
    struct node *node = transfer->node;

    if (sync->phase != SYNC_LAUNCH || sync_is_detached(sync) || policy_is_dot_git(node->name) ||
        !S_ISDIR(transfer->now[SIDE_SANDBOX].mode) || S_ISDIR(transfer->now[SIDE_USER].mode) ||
        (transfer->action != SYNC_OUTWARD && transfer->action != SYNC_CONFLICT))
        return false;
    if (node->children)
        return true;
    transfer_reset(transfer);
    transfer_end(transfer);
    return !transfer_begin(transfer, sync, node);
}

static void report_progress(struct sync *sync)
{
    if (++sync->copied % LISTEN_EVERY != 0)
        return;
    sync_listen(sync);
    if (sync->phase != SYNC_LAUNCH || clock_ms() < sync->progress_ms)
        return;
    sync->progress_ms = clock_ms() + PROGRESS_MS;
    say("copying the project into the sandbox: %zu of %zu files", sync->copied, sync->to_copy);
}

static void act(struct transfer *transfer)
{
    const struct sync *sync = transfer->sync;
    const struct node *node = transfer->node;

    switch (transfer->action) {
    case SYNC_NOTHING:
        /* What was held has become as it was before. */
        if (node->hold) {
            transfer->now[SIDE_USER] = node->base[SIDE_USER];
            transfer_agree(transfer);
        }
        break;
    case SYNC_AGREE:
        transfer_agree(transfer);
        break;
    case SYNC_INWARD:
        /* After the end that is left to the next launch. */
        if (sync->phase != SYNC_FINAL && !must_wait(transfer, SIDE_USER, SIDE_SANDBOX) &&
            !transfer_if_same(transfer, SIDE_SANDBOX))
            transfer_inward(transfer);
        break;
    case SYNC_OUTWARD:
        if (!(node->flags & NODE_CHECKOUT))
            send_out(transfer);
        break;
    case SYNC_CONFLICT:
        if (!must_wait(transfer, SIDE_SANDBOX, SIDE_USER) &&
            !transfer_if_same(transfer, SIDE_SANDBOX))
            transfer_hold(transfer, HOLD_CONFLICT);
        break;
    }
}

/* A folder comes after what is in it, as it can be removed only when it is empty. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static void propagate(struct sync *sync, struct node *node)
{
    AUTO_TRANSFER struct transfer transfer = {0};

    if (sync->phase == SYNC_LAUNCH && (node->flags & NODE_PENDING))
        reset_for_launch(sync, node);
    node->flags &= (uint16_t) ~(NODE_PENDING | NODE_PENDING_BELOW);
    for (struct node *child = node->children, *next; child; child = next) {
        next = child->sibling;
        if (child->flags & (NODE_PENDING | NODE_PENDING_BELOW))
            propagate(sync, child);
    }
    if (!node->parent || !transfer_begin(&transfer, sync, node) ||
        keeps_folder_at_launch(&transfer))
        return;
    if (transfer.action != SYNC_OUTWARD || transfer.now[SIDE_SANDBOX].mode)
        node->flags &= (uint16_t)~NODE_DELETED;
    act(&transfer);
    report_progress(sync);
    if (!node_has_base(node) && !node->children && !node->hold && !transfer.whiteout &&
        !transfer.now[SIDE_USER].mode && !transfer.now[SIDE_SANDBOX].mode &&
        !(node->flags & (NODE_DIRTY | NODE_PENDING)))
        archive_forget(&sync->archive, node);
}

void propagate_pending(struct sync *sync)
{
    struct node *root = sync->archive.root;

    propagate(sync, root);
    if (deletions_settle(sync))
        propagate(sync, root);
    if (!(root->flags & NODE_PENDING_BELOW))
        sync->overdue_ms = 0;
}
