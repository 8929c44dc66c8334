#include "workspace/sync/scan.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "mirror/draft.h"
#include "workspace/litter.h"
#include "workspace/sync/archive_log.h"
#include "workspace/sync/nested.h"
#include "workspace/sync/overlay.h"
#include "workspace/sync/preload.h"

struct folder_watch {
    struct sync *sync;
    struct node *node;
    int ids[SIDE_COUNT];
    const struct preloaded_folder *preloaded; /* the user's, until the survey comes to it */
};

/* Where the scan is, and what holds for all below. */
struct walk {
    struct sync *sync;
    char path[PATH_MAX];
    size_t length;
};

struct scope {
    unsigned depth;
    bool trusted;  /* the sandbox's side is as the archive says, and need not be read */
    bool overlaid; /* only what the sandbox has written counts */
    bool small;    /* there is no call for an overlay */
};

struct scanned {
    struct node *node;
    struct stamp now[SIDE_COUNT];
};

struct listing {
    struct sync *sync;
    struct node *folder;
    const char *path; /* of the folder */
    enum side side;   /* that is being read */
    struct scanned *entries;
    size_t count;
    size_t capacity;
    bool marked; /* as a cache */
};

static void take_news(const struct folder_watch *watch, const char *name, uint16_t flags)
{
    if (draft_is_name(name))
        return;
    struct node *node = archive_child(&watch->sync->archive, watch->node, name, true);
    if (!node) {
        watch->sync->too_large = true;
        return;
    }
    node->flags |= flags;
    watch->sync->changes_heard += !(node->flags & NODE_DIRTY);
    /* These names change what their whole folder is. */
    node_mark(policy_is_cache_marker(name) || nested_is_telling(name) ? watch->node : node,
              NODE_DIRTY);
}

static void on_users_change(void *context, const char *name)
{
    take_news(context, name, NODE_LISTED);
}

static void on_sandboxs_change(void *context, const char *name)
{
    take_news(context, name, 0);
}

static void watch_folder(struct sync *sync, struct node *node, enum side side, const char *path)
{
    if (!sync->watch)
        return;
    if (!node->watch) {
        node->watch = xcalloc(1, sizeof *node->watch);
        *node->watch = (struct folder_watch){.sync = sync, .node = node};
    }
    const int old = node->watch->ids[side];
    node->watch->ids[side] =
        watch_add(sync->watch, &sync->sides[side], path,
                  side == SIDE_USER ? on_users_change : on_sandboxs_change, node->watch);
    if (old != node->watch->ids[side])
        watch_remove(sync->watch, old, node->watch);
}

void scan_unwatch(struct node *node)
{
    for (int side = 0; node->watch && side < SIDE_COUNT; side++)
        watch_remove(node->watch->sync->watch, node->watch->ids[side], node->watch);
    free(TAKE(node->watch));
}

void scan_watch_sandbox(struct sync *sync)
{
    struct node *root = sync->archive.root;

    for (struct node *node = root; node; node = node_next(node, root)) {
        const bool is_folder = S_ISDIR(node->base[SIDE_SANDBOX].mode) || node->children;

        if (node == root || (is_folder && node->sharing == SHARING_SYNCED)) {
            AUTO_FREE char *path = node_path(node);
            watch_folder(sync, node, SIDE_SANDBOX, path);
        }
    }
}

/* Returns the length to go back to. */
static size_t descend(struct walk *walk, const char *name)
{
    const size_t length = walk->length;
    char *end = walk->path + length;

    if (length > 0)
        *end++ = '/';
    walk->length = (size_t)(stpcpy(end, name) - walk->path);
    return length;
}

static void ascend(struct walk *walk, size_t length)
{
    walk->length = length;
    walk->path[length] = '\0';
}

static struct scanned *entry_for(struct listing *listing, struct node *node)
{
    if (node->slot < listing->count && listing->entries[node->slot].node == node)
        return &listing->entries[node->slot];
    if (listing->count == listing->capacity) {
        listing->capacity = listing->capacity * 2 + 32;
        listing->entries =
            xreallocarray(listing->entries, listing->capacity, sizeof *listing->entries);
    }
    node->slot = (uint32_t)listing->count;
    listing->entries[listing->count] = (struct scanned){.node = node};
    return &listing->entries[listing->count++];
}

static void on_listed(void *context, const char *name, const struct stamp *stamp)
{
    struct listing *listing = context;

    if (draft_is_name(name)) {
        litter_remove(&listing->sync->sides[listing->side], listing->path, name, stamp);
        return;
    }
    struct node *node = archive_child(&listing->sync->archive, listing->folder, name, true);
    if (!node) {
        listing->sync->too_large = true;
        return;
    }
    entry_for(listing, node)->now[listing->side] = *stamp;
    node->flags |= listing->side == SIDE_USER ? NODE_LISTED : 0;
    listing->marked |= policy_is_cache_marker(name);
}

static void assume_base(const struct listing *listing, enum side side)
{
    for (size_t i = 0; i < listing->count; i++)
        listing->entries[i].now[side] = listing->entries[i].node->base[side];
}

/* What cannot be read counts as unchanged, and never as gone. */
static void give_up_on(struct walk *walk, struct node *node, enum side side)
{
    if (side == SIDE_SANDBOX || errno != EACCES)
        sync_fail(walk->sync, node, "read");
    else if (walk->sync->surveying)
        strv_add(&walk->sync->unreadable, walk->path);
}

static void stat_side(struct walk *walk, struct scanned *entry, enum side side)
{
    if (replica_stat(&walk->sync->sides[side], walk->path, &entry->now[side]) == 0)
        return;
    give_up_on(walk, entry->node, side);
    entry->now[side] = entry->node->base[side];
}

/* The watch comes first, so that no change falls between it and the listing. */
static void list_side(struct walk *walk, struct listing *listing, enum side side, bool watched)
{
    struct folder_watch *watch = listing->folder->watch;
    const struct preloaded_folder *preloaded =
        side == SIDE_USER && watch ? TAKE(watch->preloaded) : NULL;

    listing->path = walk->path;
    listing->side = side;
    if (preloaded && preloaded->listed) {
        preload_replay(preloaded, on_listed, listing);
        return;
    }
    if (watched)
        watch_folder(walk->sync, listing->folder, side, walk->path);
    if (replica_list(&walk->sync->sides[side], walk->path, on_listed, listing) == 0 ||
        errno == ENOENT)
        return;
    give_up_on(walk, listing->folder, side);
    assume_base(listing, side);
}

static void list_folder(struct walk *walk, const struct scanned *folder, struct scope scope,
                        struct listing *listing)
{
    const struct sync *sync = walk->sync;

    for (struct node *child = folder->node->children; child; child = child->sibling)
        entry_for(listing, child);
    if (scope.trusted)
        assume_base(listing, SIDE_SANDBOX);
    else if (S_ISDIR(folder->now[SIDE_SANDBOX].mode))
        list_side(walk, listing, SIDE_SANDBOX, sync->phase == SYNC_LIVE);
    if (!scope.overlaid && S_ISDIR(folder->now[SIDE_USER].mode) && node_is_users_name(folder->node))
        list_side(walk, listing, SIDE_USER, sync->phase != SYNC_FINAL && !sync->options.clone);

    for (size_t i = 0; i < listing->count; i++) {
        struct scanned *entry = &listing->entries[i];
        const bool irregular = scope.trusted && (entry->node->flags & NODE_DIVERGED);

        if (!irregular && !scope.overlaid)
            continue;
        const size_t length = descend(walk, entry->node->name);
        if (irregular)
            stat_side(walk, entry, SIDE_SANDBOX);
        if (scope.overlaid)
            stat_side(walk, entry, SIDE_USER);
        ascend(walk, length);
    }
}

static void forget_base(struct sync *sync, struct node *node)
{
    while (node->children)
        archive_forget(&sync->archive, node->children);
    if (node_has_base(node) || node->hold) {
        node->base[SIDE_USER] = node->base[SIDE_SANDBOX] = (struct stamp){0};
        node->hold = HOLD_NONE;
        archive_save(&sync->archive, node);
    }
}

static void empty_sandbox(struct walk *walk, struct scanned *entry)
{
    if (replica_remove(&walk->sync->sides[SIDE_SANDBOX], walk->path) < 0) {
        sync_fail(walk->sync, entry->node, "remove the sandbox's");
        return;
    }
    entry->now[SIDE_SANDBOX] = (struct stamp){0};
    entry->node->flags &= (uint16_t)~NODE_DIVERGED;
    forget_base(walk->sync, entry->node);
}

static bool is_apart(enum sharing sharing)
{
    return sharing == SHARING_SHADOWED || sharing == SHARING_HIDDEN;
}

/*
 * A place of the sandbox's own stays so while it has anything there, even if its marker has gone,
 * as happens halfway through `rm -r`. A folder that is still without one at the end is work, and is
 * judged like any. If a rule has gone instead, the next launch starts that place from the user's.
 * Likewise, a launch takes out again what an earlier one let in, if it is now secret or hidden.
 * Returns whether the sync goes on.
 */
static bool share_as(struct walk *walk, struct scanned *entry, enum sharing sharing)
{
    struct sync *sync = walk->sync;
    struct node *node = entry->node;
    const bool withdrawn =
        (sharing == SHARING_SECRET || sharing == SHARING_HIDDEN) && node->base[SIDE_SANDBOX].mode;
    const bool is_work = sync->phase == SYNC_FINAL && node->sharing == SHARING_SHADOWED &&
                         S_ISDIR(entry->now[SIDE_SANDBOX].mode);

    if (sync->phase == SYNC_LAUNCH && node->sharing == SHARING_SHADOWED &&
        sharing != SHARING_SHADOWED && (node->flags & NODE_DIVERGED))
        strv_add(&sync->unshadowed, walk->path);
    if (sync->phase == SYNC_LAUNCH &&
        (withdrawn || (is_apart(node->sharing) && !is_apart(sharing))))
        empty_sandbox(walk, entry);
    if (!is_apart(node->sharing) || !entry->now[SIDE_SANDBOX].mode || is_apart(sharing) || is_work)
        node->sharing = (uint8_t)sharing;
    if (sync->surveying && sharing == SHARING_SECRET && entry->now[SIDE_USER].mode)
        strv_add(&sync->secrets, walk->path);
    if (sync->surveying && sharing == SHARING_SHADOWED && !entry->now[SIDE_SANDBOX].mode)
        strv_add(&sync->shadows, walk->path);
    if (!is_apart(node->sharing) &&
        !(sharing == SHARING_SECRET && S_ISDIR(entry->now[SIDE_USER].mode)))
        return true;
    node->flags &= (uint16_t) ~(NODE_PENDING | NODE_PENDING_BELOW | NODE_DELETED | NODE_DIVERGED);
    node->flags |= entry->now[SIDE_SANDBOX].mode ? NODE_DIVERGED : 0;
    forget_base(sync, node);
    scan_unwatch(node);
    return false;
}

static enum sharing sharing_of(struct walk *walk, const struct scanned *entry, struct scope scope)
{
    struct sync *sync = walk->sync;
    const mode_t user = entry->now[SIDE_USER].mode;
    /* What the sandbox puts in the place of a file of the user's has no say in what that is. */
    const bool is_folder = S_ISDIR(user ? user : entry->now[SIDE_SANDBOX].mode);
    const enum sharing sharing = policy_sharing(sync->policy, walk->path, is_folder, false);

    if (scope.overlaid && strv_sorted_contains(&sync->masks, walk->path))
        return SHARING_HIDDEN;
    if (sharing != SHARING_SYNCED)
        return sharing;
    if ((user && !S_ISREG(user) && !S_ISDIR(user) && !S_ISLNK(user)) ||
        strv_contains(sync->options.mount_points, walk->path) ||
        (!scope.overlaid && overlay_takes_file(sync, entry->node, walk->path, entry->now)))
        return SHARING_SHADOWED;
    return SHARING_SYNCED;
}

static void compare(struct sync *sync, const struct scanned *entry)
{
    struct node *node = entry->node;
    const bool diverged = !stamp_equal(&node->base[SIDE_SANDBOX], &entry->now[SIDE_SANDBOX]);
    const bool absent = !entry->now[SIDE_USER].mode && !entry->now[SIDE_SANDBOX].mode;

    node->flags &= (uint16_t)~NODE_DIVERGED;
    node->flags |= diverged ? NODE_DIVERGED : 0;
    if (node->hold && sync->phase != SYNC_LAUNCH && entry->now[SIDE_SANDBOX].mode &&
        node->held[SIDE_USER] == stamp_identity(&entry->now[SIDE_USER]) &&
        node->held[SIDE_SANDBOX] == stamp_identity(&entry->now[SIDE_SANDBOX]))
        return;
    if (!diverged && !absent && !node->hold && !(node->flags & NODE_DELETED) &&
        !node_is_left_over(node) &&
        (sync_is_detached(sync) || stamp_equal(&node->base[SIDE_USER], &entry->now[SIDE_USER])))
        return;
    sync->to_copy += !(node->flags & NODE_PENDING);
    node_mark(node, NODE_PENDING);
}

static void scan_entry(struct walk *walk, struct scanned *entry, struct scope scope);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static void scan_listing(struct walk *walk, const struct listing *listing, struct scope scope)
{
    scope.depth++;
    for (size_t i = 0; i < listing->count; i++) {
        const size_t length = descend(walk, listing->entries[i].node->name);
        scan_entry(walk, &listing->entries[i], scope);
        ascend(walk, length);
    }
}

/* Returns as share_as() does. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static bool scan_folder(struct walk *walk, struct scanned *folder, struct scope outer)
{
    struct scope scope = outer;
    struct sync *sync = walk->sync;
    struct node *node = folder->node;
    struct listing listing = {.sync = sync, .folder = node};
    enum sharing sharing = SHARING_SYNCED;

    if (sync->surveying && node->parent && !scope.overlaid && !scope.small &&
        !(node->flags & NODE_OVERLAY) && S_ISDIR(folder->now[SIDE_USER].mode))
        scope.small = overlay_consider(sync, node, walk->path) == SURVEY_SMALL;
    scope.overlaid |= (node->flags & NODE_OVERLAY) != 0;
    /* The sandbox's marker may be all that sets it apart. */
    scope.trusted &= !(node->flags & NODE_DIVERGED);
    list_folder(walk, folder, scope, &listing);
    if (!scope.overlaid && nested_is_foreign(sync, node, walk->path))
        sharing = SHARING_SHADOWED;
    else if (listing.marked && node->parent)
        sharing = policy_sharing(sync->policy, walk->path, true, true);

    const bool was_apart = is_apart(node->sharing);
    const bool shared = share_as(walk, folder, sharing);
    if (shared && !was_apart)
        scan_listing(walk, &listing, scope);
    free(listing.entries);
    /* That listing was of what has just been removed. */
    return shared && (!was_apart || scan_folder(walk, folder, outer));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static void scan_entry(struct walk *walk, struct scanned *entry, struct scope scope)
{
    struct sync *sync = walk->sync;
    struct node *node = entry->node;
    const bool is_folder =
        S_ISDIR(entry->now[SIDE_USER].mode) || S_ISDIR(entry->now[SIDE_SANDBOX].mode);

    node->flags &= (uint16_t) ~(NODE_DIRTY | NODE_DIRTY_BELOW);
    if (policy_is_dot_git(node->name)) {
        /* The user's is not ours to copy, and the sandbox's is a twin, or else is held whole. */
        entry->now[SIDE_USER] = (struct stamp){0};
        if (nested_is_twin(node))
            entry->now[SIDE_SANDBOX] = (struct stamp){0};
        if (!nested_is_twin(node) || node->hold)
            compare(sync, entry);
        return;
    }
    if (node->parent->flags & NODE_CHECKOUT)
        return;
    if (entry->now[SIDE_USER].mode || node->base[SIDE_USER].mode)
        policy_notice(sync->policy, walk->path, &entry->now[SIDE_USER]);

    const enum sharing sharing = sharing_of(walk, entry, scope);
    const bool fits = scope.depth < ARCHIVE_DEPTH_MAX && walk->length + NAME_MAX + 2 < PATH_MAX;
    if (is_folder && !fits) {
        if (!is_apart(node->sharing))
            sync_report(sync, walk->path, HOLD_FAILED, NULL);
        share_as(walk, entry, SHARING_SHADOWED);
    } else if ((is_folder || node->children) && sharing == SHARING_SYNCED
                   ? scan_folder(walk, entry, scope)
                   : share_as(walk, entry, sharing)) {
        if (!scope.overlaid && overlay_leaves_out(sync, node, walk->path, entry->now))
            node->flags &= (uint16_t) ~(NODE_PENDING | NODE_DIVERGED);
        else
            compare(sync, entry);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by ARCHIVE_DEPTH_MAX */
static void find_dirty(struct walk *walk, struct node *folder, struct scope scope)
{
    folder->flags &= (uint16_t)~NODE_DIRTY_BELOW;
    scope.depth++;
    scope.overlaid |= (folder->flags & NODE_OVERLAY) != 0;
    for (struct node *node = folder->children; node; node = node->sibling) {
        if (!(node->flags & (NODE_DIRTY | NODE_DIRTY_BELOW)))
            continue;
        struct scanned entry = {.node = node};
        const size_t length = descend(walk, node->name);

        if ((node->flags & NODE_DIRTY) || node->sharing != SHARING_SYNCED) {
            stat_side(walk, &entry, SIDE_USER);
            stat_side(walk, &entry, SIDE_SANDBOX);
            scan_entry(walk, &entry, scope);
        } else {
            find_dirty(walk, node, scope);
        }
        ascend(walk, length);
    }
}

void scan_dirty(struct sync *sync)
{
    struct node *root = sync->archive.root;
    struct walk walk = {.sync = sync};
    struct scanned top = {root, {{.mode = S_IFDIR}, {.mode = S_IFDIR}}};
    const struct scope scope = {.trusted = sync->surveying && sync->options.trusted};

    if (root->flags & NODE_DIRTY) {
        root->flags &= (uint16_t) ~(NODE_DIRTY | NODE_DIRTY_BELOW);
        scan_folder(&walk, &top, scope);
    } else {
        find_dirty(&walk, root, scope);
    }
}

static bool was_users_folder(const struct node *node)
{
    return S_ISDIR(node->base[SIDE_USER].mode) && node->sharing == SHARING_SYNCED;
}

/* The archive names nearly every folder that the scan is going to ask for. */
static struct preloaded_folder *preload_known(struct sync *sync, size_t *count)
{
    struct node *root = sync->archive.root;

    for (const struct node *node = root; (node = node_next(node, root));)
        *count += was_users_folder(node);
    struct preloaded_folder *folders = xcalloc(*count + 1, sizeof *folders), *next = folders;
    for (struct node *node = root; (node = node_next(node, root));) {
        if (!was_users_folder(node))
            continue;
        next->path = node_path(node);
        watch_folder(sync, node, SIDE_USER, next->path);
        node->watch->preloaded = next++;
    }
    preload_folders(&sync->sides[SIDE_USER], folders, *count);
    return folders;
}

void scan_everything(struct sync *sync)
{
    struct node *root = sync->archive.root;
    size_t count = 0;
    struct preloaded_folder *folders =
        sync->watch && !sync->options.clone ? preload_known(sync, &count) : NULL;

    node_mark(root, NODE_DIRTY);
    scan_dirty(sync);
    /* What it did not ask for is shared no more, or is under an overlay. */
    for (struct node *node = root; count > 0 && (node = node_next(node, root));) {
        if (node->watch && node->watch->preloaded)
            scan_unwatch(node);
    }
    preload_free(folders, count);
}
