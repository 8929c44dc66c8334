#include "workspace/sync/deletions.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "workspace/sync/transfer.h"

enum {
    QUIET_MS = 60,
    WAIT_MS_MAX = 2000,
    /* A checkout deletes first, and moves HEAD only when it has written all the rest. */
    WIPE_QUIET_MS = 1500,
    WIPE_WAIT_MS_MAX = 15000,
    ARRIVALS_MAX = ARCHIVE_NODES_MAX,
};

enum deletion_kind {
    DELETION_HARMLESS, /* of the sandbox's own file, or part of a rename or a checkout */
    DELETION_LOSS,     /* of a file of the user's: it counts towards a wipe */
    DELETION_IGNORED,  /* of one that git could not bring back */
    DELETION_SPARSE,
};

static int compare_identities(const void *left, const void *right)
{
    const uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;

    return (first > second) - (first < second);
}

/* What a rename keeps. A mirror carries one out as a copy and a deletion, so the inode changes. */
static uint64_t identity_of(const struct sync *sync, struct stamp stamp)
{
    if (sync->options.mirrored)
        stamp.inode = 0;
    return stamp_identity(&stamp);
}

static bool has_arrived(const struct sync *sync, const struct stamp *stamp)
{
    const uint64_t identity = identity_of(sync, *stamp);

    return tfind(&identity, &sync->deletions.arrivals, compare_identities) != NULL;
}

void deletions_note_arrival(struct sync *sync, const struct stamp *stamp)
{
    struct deletions *deletions = &sync->deletions;

    if (has_arrived(sync, stamp))
        return;
    /* A rename whose first half is forgotten passes for a loss, which errs towards a hold. */
    if (++deletions->arrival_count % ARRIVALS_MAX == 0)
        tdestroy(TAKE(deletions->arrivals), free);
    uint64_t *identity = xcalloc(1, sizeof *identity);
    *identity = identity_of(sync, *stamp);
    if (!tsearch(identity, &deletions->arrivals, compare_identities))
        alloc_fail();
}

void deletions_reopen(struct sync *sync)
{
    struct deletions *deletions = &sync->deletions;

    deletions->last_ms = clock_ms();
    if (!deletions->first_ms)
        deletions->first_ms = deletions->last_ms;
}

void deletions_add(struct sync *sync, struct node *node)
{
    if (!(node->flags & NODE_DELETED))
        deletions_reopen(sync);
    node->flags |= NODE_DELETED | NODE_DIVERGED;
}

static bool is_sandboxs_own(const struct sync *sync, const char *path)
{
    const struct change *first =
        history_first(sync->history, &(struct change_key){.kind = CHANGE_FILE, .name = path});

    return first && !first->before.mode;
}

static enum deletion_kind kind_of(struct sync *sync, const struct node *node, const char *path)
{
    const struct stamp *base = &node->base[SIDE_SANDBOX];

    if (S_ISDIR(base->mode) || is_sandboxs_own(sync, path) ||
        (base->mode && has_arrived(sync, base)))
        return DELETION_HARMLESS;
    if (policy_ignores(sync->policy, path, false) || node_is_below(node, NODE_OVERLAY))
        return DELETION_IGNORED;
    const enum absence absence = repositories_explain(sync->repositories, path);
    if (absence == ABSENCE_SPARSE)
        return DELETION_SPARSE;
    return absence == ABSENCE_CHECKED_OUT ? DELETION_HARMLESS : DELETION_LOSS;
}

/* What has come back since, from either side, is no loss. */
static void forget_returned(struct sync *sync)
{
    AUTO_STRV struct strv paths = sync->deletions.crossed;

    sync->deletions.crossed = (struct strv){0};
    STRV_FOREACH(path, &paths) {
        const struct node *node = archive_find(&sync->archive, path, false);
        if (!node || !node_has_base(node))
            strv_add(&sync->deletions.crossed, path);
    }
}

static bool is_wipe(struct sync *sync)
{
    const struct node *root = sync->archive.root;
    size_t lost = sync->deletions.crossed.count;

    for (const struct node *node = root; (node = node_next(node, root));) {
        AUTO_FREE char *path = node->flags & NODE_DELETED ? node_path(node) : NULL;
        lost += path && kind_of(sync, node, path) == DELETION_LOSS;
    }
    if (lost > 0 && repositories_are_wrecked(sync->repositories))
        return true;
    /* The count of the user's files stops as soon as it is too high for a wipe. */
    size_t files = lost;
    for (const struct node *node = root; policy_is_wipe(lost, files);) {
        if (!(node = node_next(node, root)))
            return true;
        const mode_t mode = node->base[SIDE_USER].mode;
        AUTO_FREE char *path = mode && !S_ISDIR(mode) ? node_path(node) : NULL;
        files += path && !is_sandboxs_own(sync, path) &&
                 !policy_ignores(sync->policy, path, false) &&
                 !((node->flags & NODE_DELETED) && kind_of(sync, node, path) == DELETION_LOSS);
    }
    return false;
}

struct put_back {
    const struct strv *paths;
    struct version *versions; /* one for each */
};

static int compare_paths(const void *path, const void *item)
{
    return strcmp(path, *(char *const *)item);
}

static void find_deleted(void *context, const struct change *change)
{
    const struct put_back *back = context;
    char **found = change->key.kind != CHANGE_FILE || change->hold || change->after.mode
                       ? NULL
                       : bsearch(change->key.name, back->paths->items, back->paths->count,
                                 sizeof(char *), compare_paths);

    if (found)
        back->versions[found - back->paths->items] = change->before;
}

static void put_back(struct sync *sync, const char *path, const struct version *version)
{
    struct node *node = archive_find(&sync->archive, path, true);
    struct change change = {.key = {.kind = CHANGE_FILE, .name = path}};
    AUTO_BUF struct buf storage = {0};
    struct content content;
    struct stamp written;

    if (!node || node_has_base(node) ||
        history_content(sync->history, version, &content, &storage) < 0)
        return;
    AUTO_CLOSE int source = content.fd;
    change.after = *version;
    if (history_put(sync->history, &sync->sides[SIDE_USER], &change, &content, &(struct stamp){0},
                    &written) < 0)
        return;
    /* As if the sandbox had had it until now, which makes it one more deletion to hold. */
    node->base[SIDE_USER] = node->base[SIDE_SANDBOX] = written;
    node->flags |= NODE_DELETED | NODE_DIVERGED;
}

/* The first part of a slow wipe looked honest. */
static void put_back_crossed(struct sync *sync)
{
    AUTO_STRV struct strv paths = sync->deletions.crossed;
    AUTO_FREE struct version *versions = xcalloc(paths.count + 1, sizeof *versions);

    sync->deletions.crossed = (struct strv){0};
    if (paths.count == 0)
        return;
    strv_sort(&paths);
    history_each(sync->history, find_deleted, &(struct put_back){&paths, versions});
    for (size_t i = 0; i < paths.count; i++)
        put_back(sync, paths.items[i], &versions[i]);
}

static bool is_waiting(const struct node *node)
{
    return (node->flags & NODE_DELETED) && !node->hold;
}

bool deletions_wait_below(const struct node *folder)
{
    for (const struct node *child = folder->children; child; child = child->sibling) {
        if (is_waiting(child))
            return true;
    }
    return false;
}

static enum hold hold_of_children(const struct node *folder)
{
    for (const struct node *child = folder->children; child; child = child->sibling) {
        if ((child->flags & NODE_DELETED) && child->hold)
            return child->hold;
    }
    return HOLD_NONE;
}

static void settle(struct sync *sync, struct node *node, bool wipe)
{
    AUTO_TRANSFER struct transfer transfer = {0};

    node_mark(node, NODE_PENDING); /* for its folder, which may have waited to become a file */
    if (!transfer_begin(&transfer, sync, node))
        return;
    if (transfer.action != SYNC_OUTWARD || transfer.now[SIDE_SANDBOX].mode) {
        node->flags &= (uint16_t)~NODE_DELETED;
        return;
    }
    const enum deletion_kind kind = kind_of(sync, node, transfer.path);
    const bool is_folder = S_ISDIR(transfer.now[SIDE_USER].mode);
    enum hold hold = wipe && (kind == DELETION_LOSS || is_folder) ? HOLD_WIPE
                     : kind == DELETION_IGNORED                   ? HOLD_IGNORED
                                                                  : hold_of_children(node);

    if (!hold && kind != DELETION_SPARSE)
        hold = transfer_check_deletion(&transfer);
    if (hold)
        transfer_hold(&transfer, hold);
    else if (kind == DELETION_SPARSE)
        transfer_agree(&transfer);
    else
        transfer_outward(&transfer);
    if (kind == DELETION_LOSS && !node_has_base(node))
        strv_add(&sync->deletions.crossed, transfer.path);
}

static bool must_wait(struct sync *sync, int64_t quiet_ms, int64_t most_ms)
{
    const struct deletions *deletions = &sync->deletions;
    const int64_t now = clock_ms(), quiet = deletions->last_ms + quiet_ms - now;

    if (sync->phase != SYNC_LIVE || quiet <= 0 || now - deletions->first_ms >= most_ms)
        return false;
    sync_schedule(sync, quiet);
    return true;
}

bool deletions_settle(struct sync *sync)
{
    struct deletions *deletions = &sync->deletions;
    struct node *root = sync->archive.root;

    if (!deletions->first_ms || (!sync->hurried && must_wait(sync, QUIET_MS, WAIT_MS_MAX)))
        return false;
    forget_returned(sync);
    const bool wipe = is_wipe(sync);
    if (wipe && must_wait(sync, WIPE_QUIET_MS, WIPE_WAIT_MS_MAX))
        return false;
    deletions->first_ms = 0;
    if (wipe && !deletions->wipe_reported && sync->phase != SYNC_LAUNCH)
        sync_report(sync, ".", HOLD_WIPE, "workspace.wipe");
    deletions->wipe_reported = wipe;
    if (wipe)
        put_back_crossed(sync);
    for (struct node *node = NULL; (node = node_next_upwards(node, root));) {
        if ((node->flags & NODE_DELETED) && !deletions_wait_below(node))
            settle(sync, node, wipe);
        /* It has met a full disk or a race, and no later scan would take it for news. */
        if (is_waiting(node))
            deletions_reopen(sync);
    }
    return true;
}

void deletions_free(struct deletions *deletions)
{
    strv_free(&deletions->crossed);
    tdestroy(deletions->arrivals, free);
}
