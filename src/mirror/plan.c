#include "mirror/plan.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "mirror/scan.h"
#include "mirror/state_log.h"

#define BULK_MIN (4 * MIB)

/* A file crosses once it has rested for SETTLE_MS, or after OVERDUE_MS if it never does. */
enum {
    SETTLE_MS = 20,
    OVERDUE_MS = 2000,
    BULK_SETTLE_MS = 1000,
    BULK_OVERDUE_MS = 30000,
    OBJECT_NAME_MIN = 38,
    /* An object is seen at most this long after a ref that names it: its folder may be new. */
    LATE_TICKS = 4,
};

/* The order of a batch, in which no step loses what a reader could reach before it. */
enum phase {
    PHASE_FOLDERS,
    PHASE_OBJECTS,
    PHASE_NEW,
    PHASE_REPLACED,
    PHASE_LOCKED,
    PHASE_REMOVED,
    PHASE_COUNT,
};

struct planner {
    struct round_plan *plan;
    int64_t now;
    uint64_t tick;
    bool is_stuck[WAY_IN + 1];
    struct transfer_queue phases[PHASE_COUNT];
    /* For each way, since which tick a new file, and a foundation, has been left for later. */
    uint64_t late_file[WAY_IN + 1], late_foundation[WAY_IN + 1];
};

/* What a folder's fate means for its contents. */
struct scope {
    enum mirror_flow most;
    bool is_displaced; /* a file from the far side takes its place */
};

static bool takes_lock(const struct mirror_rules *rules, const char *path)
{
    return rules->takes_lock && rules->takes_lock(rules->context, path);
}

static bool is_lock(const struct mirror_rules *rules, const char *path)
{
    if (!text_ends(path, ".lock"))
        return false;
    AUTO_FREE char *locked = xstrndup(path, strlen(path) - strlen(".lock"));
    return takes_lock(rules, locked);
}

enum mirror_flow plan_flow(const struct mirror_rules *rules, const char *path, mode_t mode)
{
    if (is_lock(rules, path))
        return MIRROR_NEITHER;
    return rules->flow ? rules->flow(rules->context, path, mode) : MIRROR_OUTWARD;
}

static enum mirror_flow flow_by_rules(const struct mirror_rules *rules, const struct item *item)
{
    const mode_t mine = item->state.mine.mode, far = item->state.far.mode;

    if (!mine && !far)
        return MIRROR_BOTH;
    const enum mirror_flow flow = plan_flow(rules, item->path, mine ? mine : far);
    if (!mine || !far || (mine & S_IFMT) == (far & S_IFMT))
        return flow;
    const enum mirror_flow other = plan_flow(rules, item->path, far);
    return MIN(flow, other);
}

/*
 * A file that is mirrored by itself lies in a folder that the sandbox was not given. A mount would
 * let it change the bytes and no more, and whoever opens the file next would follow a link there.
 */
static enum mirror_flow flow_of(const struct mirror_rules *rules, const struct item *item)
{
    const enum mirror_flow flow = flow_by_rules(rules, item);
    const bool is_confined = item->inventory->only && !S_ISREG(item->state.far.mode);

    return is_confined ? MIN(flow, MIRROR_OUTWARD) : flow;
}

/* A marker that has yet to arrive, and may change what its folder is. */
static struct item *awaited_marker(const struct mirror_rules *rules, struct item *folder)
{
    for (const char *const *name = rules->markers; folder->parent && name && *name; name++) {
        struct item *item = item_child(folder, *name, false);

        if (item && S_ISREG(item->state.far.mode) && !item->state.mine.mode &&
            !item->state.base.mode && item->misses < PLAN_MISSES_MAX &&
            flow_of(rules, item) == MIRROR_BOTH)
            return item;
    }
    return NULL;
}

static bool should_be_open(const struct item *item, enum mirror_flow flow)
{
    const struct item_state *state = &item->state;

    return S_ISDIR(state->far.mode) &&
           (flow == MIRROR_BOTH ||
            (flow == MIRROR_OUTWARD && (state->mine.mode || state->base.mode || state->is_open)));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
bool plan_folders(const struct mirror_rules *rules, struct item *folder, struct wire *wire)
{
    bool has_opened = false;

    if (awaited_marker(rules, folder))
        return false;
    for (struct item *item = folder->children; item; item = item->next) {
        if (!item->is_due || !S_ISDIR(item->state.far.mode))
            continue;
        const bool is_open = should_be_open(item, flow_of(rules, item));

        if (is_open != item->state.is_open) {
            buf_add_char(wire_begin(wire, WIRE_OPEN, item), (char)is_open);
            wire_end(wire);
            item->state.is_open = is_open;
            has_opened |= is_open;
            if (!is_open)
                item_forget_contents(item);
        } else if (is_open) {
            has_opened |= plan_folders(rules, item, wire);
        }
    }
    return has_opened;
}

void plan_agree(struct item *item, const struct file_version *version)
{
    struct item_state *state = &item->state;

    if (version_equal(&state->base, version) && !state->pending_way)
        return;
    state->base = *version;
    state->pending_way = WAY_NONE;
    state_log_add(item);
}

int64_t plan_settles_at(const struct file_version *version, uint32_t age_ms)
{
    const int64_t needed = version->size > BULK_MIN ? BULK_SETTLE_MS : SETTLE_MS;

    return S_ISREG(version->mode) ? clock_ms() + needed - age_ms : 0;
}

/* When both have changed it. The far side wins, unless it changed nothing that matters. */
static enum mirror_way settle_dispute(const struct item_state *state)
{
    if (version_same_content(&state->far, &state->base))
        return WAY_OUT;
    /* A kill can come between a folder's making and its mode, or its removal and its successor. */
    if (S_ISDIR(state->mine.mode) && state->far.mode == (S_IFDIR | S_IRWXU))
        return WAY_OUT;
    if (S_ISDIR(state->base.mode) && !state->far.mode && !S_ISDIR(state->mine.mode))
        return WAY_OUT;
    return WAY_IN;
}

static enum mirror_way decide(struct item *item, enum mirror_flow flow)
{
    const struct item_state *state = &item->state;
    const struct file_version *mine = &state->mine, *far = &state->far, *base = &state->base;

    if (state->pending_way &&
        version_equal(&state->pending, state->pending_way == WAY_OUT ? far : mine))
        plan_agree(item, &state->pending);
    if (!version_crosses(mine) || far->mode == VERSION_UNKNOWN)
        return WAY_NONE;
    /* A FIFO in a file's place is no deletion, so ours stays. */
    if (far->mode == VERSION_SPECIAL)
        return mine->mode && !version_equal(mine, base) ? WAY_OUT : WAY_NONE;
    if (version_equal(mine, far)) {
        plan_agree(item, mine);
        return WAY_NONE;
    }
    if (version_equal(far, base))
        return WAY_OUT;
    if (flow == MIRROR_OUTWARD)
        return mine->mode ? WAY_OUT : WAY_NONE;
    return version_equal(mine, base) ? WAY_IN : settle_dispute(state);
}

/*
 * A commit and a `git gc` on the far side leave a branch without a file, as it was before. A new
 * file of ours would meet no conflict there, and would hide that commit. So while packed-refs has
 * a change there that we lack, the missing file counts as changed too: it gets a base that neither
 * side has. Its removal here then waits for packed-refs, as one that was seen just now does.
 */
static void dispute_if_repacked(const struct planner *planner, struct item *item)
{
    struct item_state *state = &item->state;

    if (!S_ISREG(state->mine.mode) || state->far.mode || state->base.mode || state->pending_way)
        return;
    const struct item *packed = item_packed_refs(item, false);
    if (!packed || !takes_lock(planner->plan->rules, item->path) ||
        !version_crosses(&packed->state.far) ||
        version_same_content(&packed->state.far, &packed->state.base) ||
        version_same_content(&packed->state.far, &packed->state.mine))
        return;
    plan_agree(item, &(struct file_version){.mode = S_IFREG});
    item->seen = planner->tick;
}

static bool is_git_object(const struct item *item)
{
    const size_t digits = strspn(item->name, "0123456789abcdef");

    return text_ends(item->name, ".pack") ||
           (digits >= OBJECT_NAME_MIN && !item->name[digits] && strlen(item->parent->name) == 2);
}

static uint8_t flags_of(const struct round_plan *plan, const struct file_transfer *transfer)
{
    const struct item *item = transfer->item;
    const bool is_removal = !transfer->new.mode;
    const bool is_object = is_git_object(item);
    unsigned flags = transfer->new.size > BULK_MIN ? TRANSFER_BULK : 0;

    if (S_ISDIR(transfer->new.mode) || S_ISDIR(transfer->old.mode))
        return (uint8_t)flags;
    if (takes_lock(plan->rules, item->path))
        flags = TRANSFER_LOCKED | TRANSFER_DEPENDENT;
    if (!is_removal && (is_object || text_equal(item->name, "packed-refs")))
        flags |= TRANSFER_FOUNDATION;
    if ((is_removal && is_object) ||
        (text_ends(item->name, ".idx") && text_starts(item->name, "pack-")))
        flags = (flags & TRANSFER_LOCKED) | TRANSFER_DEPENDENT;
    if (transfer->way == WAY_OUT && strv_contains(plan->in_place, item->path))
        flags |= TRANSFER_IN_PLACE;
    return (uint8_t)flags;
}

static enum phase phase_of(const struct file_transfer *transfer)
{
    if (S_ISDIR(transfer->new.mode))
        return PHASE_FOLDERS;
    if (!transfer->new.mode || S_ISDIR(transfer->old.mode))
        return PHASE_REMOVED;
    if (transfer->flags & TRANSFER_LOCKED)
        return PHASE_LOCKED;
    if (transfer->old.mode)
        return PHASE_REPLACED;
    return transfer->flags & TRANSFER_FOUNDATION ? PHASE_OBJECTS : PHASE_NEW;
}

/* Takes note of what will not arrive in this round, so that nothing overtakes it that needs it. */
static void note_late(struct planner *planner, const struct file_transfer *transfer)
{
    const uint64_t since = transfer->item->first_seen;
    uint64_t *file = &planner->late_file[transfer->way];
    uint64_t *foundation = &planner->late_foundation[transfer->way];

    if (!transfer->old.mode && transfer->item->misses < PLAN_MISSES_MAX)
        *file = MIN(*file, since);
    if (transfer->flags & TRANSFER_FOUNDATION)
        *foundation = MIN(*foundation, since);
}

static const struct file_version *destination(const struct item *item, enum mirror_way way)
{
    return way == WAY_OUT ? &item->state.far : &item->state.mine;
}

static void propose(struct planner *planner, struct item *item, enum mirror_way way)
{
    struct file_transfer *transfer = transfer_new(item, way);

    transfer->old = *destination(item, way);
    transfer->new = way == WAY_OUT ? item->state.mine : item->state.far;
    transfer->flags = flags_of(planner->plan, transfer);
    item->is_owed |= planner->plan->takes_all;
    if (planner->plan->retries) {
        item->retry_ms = 0;
        item->misses = MIN(item->misses, PLAN_MISSES_MAX - 1);
    }
    if (!item->due_ms) {
        item->due_ms = planner->now;
        item->first_seen = item->seen;
    }
    struct transfer_queue *phase = &planner->phases[phase_of(transfer)];
    /* Contents are planned before their folder, which must be made first and removed last. */
    if (phase == &planner->phases[PHASE_FOLDERS])
        TAILQ_INSERT_HEAD(phase, transfer, link);
    else
        TAILQ_INSERT_TAIL(phase, transfer, link);
}

/* Whether a folder that is to go will still hold something, which may be what does not flow. */
static bool stays_occupied(const struct item *folder, enum mirror_way way)
{
    for (const struct item *item = folder->children; item; item = item->next) {
        const struct file_transfer *transfer = item->transfer;

        if (transfer ? transfer->way != way || transfer->new.mode : destination(item, way)->mode)
            return true;
    }
    return false;
}

/* A folder that cannot be judged yet may hold anything. */
static void postpone(struct planner *planner, const struct item *folder)
{
    planner->plan->is_partial = true;
    planner->plan->again_ms = MIN(planner->plan->again_ms, planner->now + SETTLE_MS);
    planner->late_file[WAY_IN] = MIN(planner->late_file[WAY_IN], folder->seen);
    planner->late_foundation[WAY_IN] = MIN(planner->late_foundation[WAY_IN], folder->seen);
}

static unsigned plan_item(struct planner *planner, struct item *item, struct scope scope);

/* Returns a bit for each way in which something needs this folder at its destination. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
static unsigned plan_contents(struct planner *planner, struct item *folder, struct scope scope)
{
    struct item *marker =
        scope.most == MIRROR_BOTH ? awaited_marker(planner->plan->rules, folder) : NULL;
    unsigned needs = 0;

    if (marker)
        postpone(planner, folder);
    for (struct item *item = folder->children; item; item = item->next) {
        if (marker ? item == marker : item->is_due || scope.is_displaced)
            needs |= plan_item(planner, item, scope);
    }
    return needs;
}

/* Whether both sides' contents are known, without which one would seem to have deleted them. */
static bool is_surveyed(struct planner *planner, struct item *item, enum mirror_flow flow)
{
    const struct item_state *state = &item->state;

    if (S_ISDIR(state->mine.mode) && !item->is_listed && flow != MIRROR_NEITHER)
        item_mark_stale(item);
    else if (state->is_open == should_be_open(item, flow))
        return true;
    postpone(planner, item);
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
static enum mirror_way plan_folder(struct planner *planner, struct item *item,
                                   enum mirror_flow flow, enum mirror_way way, struct scope above)
{
    const struct item_state *state = &item->state;
    const bool is_here = S_ISDIR(state->mine.mode), is_there = S_ISDIR(state->far.mode);
    const struct scope scope = {
        .most = is_here ? above.most : flow,
        .is_displaced = above.is_displaced || (way == WAY_IN && version_has_bytes(&state->far)),
    };

    if (!version_crosses(&state->mine) || (!version_crosses(&state->far) && way != WAY_OUT))
        return way;
    const unsigned needs = plan_contents(planner, item, scope);
    if (!is_here && (needs & 1U << WAY_IN))
        return WAY_IN;
    if (!is_there && (needs & 1U << WAY_OUT))
        return WAY_OUT;
    if (way && is_here != is_there && is_here == (way == WAY_IN) && stays_occupied(item, way))
        return WAY_NONE;
    return way;
}

/* Nothing would cross whatever its flow, so a warm start need not ask the rules for every file. */
static bool is_agreed_file(const struct item *item)
{
    const struct item_state *state = &item->state;

    return version_has_bytes(&state->mine) && !item->children && !state->pending_way &&
           version_equal(&state->mine, &state->far) && version_equal(&state->mine, &state->base);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
static unsigned plan_item(struct planner *planner, struct item *item, struct scope scope)
{
    const struct item_state *state = &item->state;
    const enum mirror_flow asked =
        is_agreed_file(item) ? MIRROR_BOTH : flow_of(planner->plan->rules, item);
    const enum mirror_flow flow = MIN(asked, scope.most);
    enum mirror_way way = WAY_NONE;

    if (item->transfer) {
        note_late(planner, item->transfer);
        item->is_owed |= planner->plan->takes_all;
        planner->plan->owed += item->is_owed;
        /* What is under way may be older than the flush. */
        item->transfer->is_outdated |= planner->plan->takes_all;
        return 0;
    }
    if (!is_surveyed(planner, item, asked))
        return 0;
    if (flow == MIRROR_NEITHER) {
        item_forget_contents(item);
        if (planner->plan->breaks_locks && S_ISREG(state->far.mode) && !state->mine.mode &&
            is_lock(planner->plan->rules, item->path))
            way = WAY_OUT;
    } else if (flow == MIRROR_BOTH || !scope.is_displaced) {
        dispute_if_repacked(planner, item);
        way = decide(item, flow);
        if (scope.is_displaced && way == WAY_OUT)
            way = WAY_IN;
        if (item->children)
            way = plan_folder(planner, item, flow, way, scope);
    }
    /* Its mount would keep the old file, whatever came after. */
    if (way == WAY_OUT && !state->mine.mode && strv_contains(planner->plan->in_place, item->path))
        way = WAY_NONE;
    item->is_due = item_prune(item) || way;
    if (!way) {
        item->is_owed = false;
        item->due_ms = item->misses = 0;
        return 0;
    }
    propose(planner, item, way);
    return item->transfer->new.mode ? 1U << way : 0;
}

/* When it may go: 0 for now, and INT64_MAX for when another has arrived. */
static int64_t ready_at(const struct planner *planner, const struct file_transfer *transfer)
{
    const struct item *item = transfer->item;
    const bool is_removal = phase_of(transfer) == PHASE_REMOVED;

    if (item->retry_ms > planner->now && item->misses)
        return item->retry_ms;
    /* Its folder, or what is in it, has been left for later. */
    if (transfer->new.mode && !S_ISDIR(destination(item->parent, transfer->way)->mode) &&
        !item->parent->transfer)
        return INT64_MAX;
    if (S_ISDIR(transfer->old.mode) && is_removal && stays_occupied(item, transfer->way))
        return INT64_MAX;
    if (is_removal || (transfer->flags & TRANSFER_DEPENDENT)) {
        /* Only a scan that began after this was seen is sure to have seen what came before it. */
        if (item->seen == planner->tick)
            return planner->now + 1;
        const bool is_dependent = transfer->flags & TRANSFER_DEPENDENT;
        const uint64_t horizon = item->seen + LATE_TICKS;
        if ((is_dependent && planner->late_foundation[transfer->way] <= horizon) ||
            (is_removal && planner->late_file[transfer->way] <= horizon))
            return INT64_MAX;
        return 0;
    }
    if (item->is_owed || (transfer->flags & TRANSFER_FOUNDATION))
        return 0;
    const int64_t settled = transfer->way == WAY_IN
                                ? item->settles_ms
                                : plan_settles_at(&transfer->new, item_age_ms(item));
    const int64_t overdue =
        item->due_ms + (transfer->flags & TRANSFER_BULK ? BULK_OVERDUE_MS : OVERDUE_MS);
    return MIN(settled, overdue) > planner->now ? MIN(settled, overdue) : 0;
}

static void schedule(struct planner *planner, struct file_transfer *transfer)
{
    struct round_plan *plan = planner->plan;
    struct item *item = transfer->item;
    const int64_t ready = ready_at(planner, transfer);

    if (ready || (transfer->flags & TRANSFER_BULK))
        note_late(planner, transfer);
    if (!ready) {
        TAILQ_INSERT_TAIL(&plan->transfers, transfer, link);
        return;
    }
    /* What waits for a path that stays locked is waited for no longer than that. */
    if (item->misses < PLAN_MISSES_MAX && (ready < INT64_MAX || !planner->is_stuck[transfer->way]))
        plan->owed += item->is_owed;
    planner->is_stuck[transfer->way] |= item->misses >= PLAN_MISSES_MAX;
    plan->again_ms = MIN(plan->again_ms, ready);
    transfer_free(transfer);
}

void plan_make(struct round_plan *plan, struct file_inventory *inventory)
{
    struct planner planner = {.plan = plan, .now = clock_ms(), .tick = inventory->tick};

    TAILQ_INIT(&plan->transfers);
    plan->again_ms = INT64_MAX;
    for (size_t i = 0; i < PHASE_COUNT; i++)
        TAILQ_INIT(&planner.phases[i]);
    for (size_t way = 0; way <= WAY_IN; way++)
        planner.late_file[way] = planner.late_foundation[way] = UINT64_MAX;
    plan_contents(&planner, &inventory->top, (struct scope){.most = MIRROR_BOTH});
    inventory->top.is_due = item_prune(&inventory->top);
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        for (struct file_transfer *transfer; (transfer = TAILQ_FIRST(&planner.phases[i]));) {
            TAILQ_REMOVE(&planner.phases[i], transfer, link);
            schedule(&planner, transfer);
        }
    }
}

static const char *why_unfetched(const struct item *item)
{
    const struct item_state *state = &item->state;

    if (state->far.mode == VERSION_UNKNOWN)
        return "it cannot be read beside the sandbox, or holds too many files or too deep a path";
    if (state->mine.mode == VERSION_UNKNOWN && S_ISDIR(state->far.mode))
        return "it cannot be read on this machine";
    if (!version_crosses(&state->far) || version_equal(&state->far, &state->base) ||
        version_equal(&state->far, &state->mine))
        return NULL;
    if (!version_crosses(&state->mine))
        return "what has that name on this machine cannot be read";
    if (item->misses >= PLAN_MISSES_MAX)
        return "it stayed locked on this machine, or could not be written there";
    return item->is_owed ? "it needs another file that did not arrive" : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
size_t plan_count_unfetched(const struct mirror_rules *rules, const struct item *folder,
                            struct error *example)
{
    size_t count = 0;

    for (const struct item *item = folder->children; item; item = item->next) {
        const char *why = why_unfetched(item);

        if (!why) {
            count += plan_count_unfetched(rules, item, example);
        } else if (flow_of(rules, item) == MIRROR_BOTH) {
            AUTO_FREE char *shown = text_escaped(item->path);

            if (!*example->text || !item->is_owed)
                error_set(example, "%.300s: %s", shown, why);
            count++;
        }
    }
    return count;
}
