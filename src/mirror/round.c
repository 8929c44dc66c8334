#include "mirror/round.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "mirror/scan.h"
#include "mirror/state_log.h"

enum {
    RETRY_MS = 100,
    STUCK_RETRY_MS = 2000,
    PROGRESS_MS = 100,
    /* So many of a flush's rounds take on whatever differs. Later ones only finish that. */
    FLUSH_ROUNDS = 3,
    /* Levels of new folders in one round, so that a stream of them holds nothing up. */
    DESCENTS_MAX = 8,
    /* Enough for a marker at every level. */
    PARTIAL_ROUNDS_MAX = INVENTORY_DEPTH_MAX,
};

void round_publish(struct mirror *mirror, bool has_failed)
{
    pthread_mutex_lock(&mirror->mutex);
    mirror->status.flushed = mirror->flushed;
    mirror->status.bytes_left = (int64_t)MIN(mirror->bytes_left, INT64_MAX);
    mirror->status.unfetched = mirror->unfetched;
    mirror->status.example = mirror->example;
    if (has_failed)
        mirror->status.failure = mirror->inventory.failure;
    pthread_mutex_unlock(&mirror->mutex);
    eventfd_write(mirror->news, 1);
    mirror->progress_ms = clock_ms() + PROGRESS_MS;
}

void round_start_by(struct mirror *mirror, int64_t time)
{
    mirror->round_ms = MIN(mirror->round_ms, time);
}

/* Twice, because what the second scan finds shows whether the first one missed anything. */
static void ask(struct mirror *mirror, bool is_thorough)
{
    for (mirror->answers_due = 0; mirror->answers_due < 2; mirror->answers_due++) {
        buf_add_char(wire_begin(&mirror->wire, WIRE_ASK, NULL),
                     (char)(is_thorough && !mirror->answers_due));
        wire_end(&mirror->wire);
    }
}

/* `flow` may answer otherwise by now, as when a marker has gone. */
static void reconsider(struct item *item)
{
    if (!version_equal(&item->state.mine, &item->state.far) ||
        (S_ISDIR(item->state.far.mode) && !item->state.is_open))
        item_mark_due(item);
}

void round_start(struct mirror *mirror)
{
    struct file_inventory *inventory = &mirror->inventory;
    const uint64_t ticket = mirror->tickets;
    bool is_thorough = false;

    if (mirror->flushing == mirror->flushed && ticket > mirror->flushed) {
        mirror->flushing = ticket;
        mirror->flush_rounds = mirror->partial_rounds = 0;
        is_thorough = atomic_exchange(&mirror->wants_rescan, false);
        item_each(&inventory->top, reconsider);
    }
    if (is_thorough)
        item_mark_stale(&inventory->top);
    mirror->round_ms = INT64_MAX;
    mirror->descents = 0;
    plan_folders(&mirror->rules, &inventory->top, &mirror->wire);
    ask(mirror, is_thorough);
    wire_write(&mirror->wire, inventory);
    inventory->tick++;
    inventory_scan(inventory);
}

static void end_flush(struct mirror *mirror)
{
    if (mirror->last_ticket) {
        if (mirror->flushing >= mirror->last_ticket)
            *inventory_stop(&mirror->inventory) = mirror->refusal;
        /* No ticket is done any more, since the far side lacks something. */
        mirror->flushing = mirror->flushed;
        return;
    }
    mirror->flushed = mirror->flushing;
    mirror->example = (struct error){0};
    mirror->unfetched =
        plan_count_unfetched(&mirror->rules, &mirror->inventory.top, &mirror->example);
}

void round_end(struct mirror *mirror)
{
    mirror->state = ROUND_NONE;
    mirror->is_broken = false;
    if (mirror->is_partial)
        round_start_by(mirror, clock_ms() + ROUND_GATHER_MS);
    else if (mirror->owed == 0 && mirror->flushing > mirror->flushed)
        end_flush(mirror);
    state_log_tidy(&mirror->inventory);
    state_log_flush(&mirror->inventory);
    round_publish(mirror, false);
}

static void carry_out(struct mirror *mirror)
{
    struct round_plan plan = {
        .rules = &mirror->rules,
        .in_place = &mirror->in_place,
        .breaks_locks = mirror->breaks_locks && mirror->flushed == 0,
        .takes_all = mirror->flushing > mirror->flushed && mirror->flush_rounds < FLUSH_ROUNDS,
    };

    plan.retries = plan.takes_all && !mirror->flush_rounds && !mirror->partial_rounds;
    plan_make(&plan, &mirror->inventory);
    mirror->owed = plan.owed;
    mirror->is_stranger &= plan.is_partial;
    mirror->is_partial =
        plan.is_partial && plan.takes_all && ++mirror->partial_rounds < PARTIAL_ROUNDS_MAX;
    mirror->flush_rounds += plan.takes_all && !mirror->is_partial;
    round_start_by(mirror, plan.again_ms);
    if (TAILQ_EMPTY(&plan.transfers)) {
        round_end(mirror);
        return;
    }
    for (struct file_transfer *transfer; (transfer = TAILQ_FIRST(&plan.transfers));) {
        TAILQ_REMOVE(&plan.transfers, transfer, link);
        mirror->prompt_left += !(transfer->flags & TRANSFER_BULK);
        mirror->owed += transfer->item->is_owed;
        transfer->counted = transfer->new.size;
        mirror->bytes_left += (uint64_t)transfer->counted;
        transfer->receipt = ++mirror->receipts;
        if (transfer->way == WAY_OUT)
            sender_add(&mirror->sender, transfer);
        else
            transfer_write_head(&mirror->wire, WIRE_REQUEST, transfer);
    }
    mirror->sender.last_word = WIRE_COMMIT;
    mirror->state = ROUND_COMMITTING;
    round_publish(mirror, false);
}

void round_count_progress(struct mirror *mirror, struct file_transfer *transfer, int64_t left)
{
    mirror->bytes_left += (uint64_t)left - (uint64_t)transfer->counted;
    transfer->counted = left;
}

/* These come of somebody else's change, which the next round sees. */
static bool is_race(int code)
{
    return code == ESTALE || code == EAGAIN || code == ENOENT || code == ENOTDIR ||
           code == ENOTEMPTY || code == EEXIST || code == EISDIR || code == EBUSY ||
           code == ETXTBSY;
}

/* One name that a filesystem will not take, or that leaves no room for ".lock", stops no other. */
static bool is_bad_name(int code)
{
    return code == ENAMETOOLONG || code == EILSEQ;
}

/* The far side may not outlast the mirror, so what it has is fetched before its failure counts. */
static void give_up(struct mirror *mirror, const struct file_transfer *transfer)
{
    AUTO_FREE char *shown = text_escaped(transfer->item->path);

    errno = transfer->failure;
    if (transfer->way == WAY_IN) {
        error_errno(inventory_stop(&mirror->inventory), "cannot write %.500s on this machine",
                    shown);
    } else if (!mirror->last_ticket) {
        error_errno(&mirror->refusal, "cannot write %.500s beside the sandbox", shown);
        mirror->wants_rescan = true;
        mirror->last_ticket = ++mirror->tickets;
    }
}

static void note_miss(struct mirror *mirror, const struct file_transfer *transfer)
{
    struct item *item = transfer->item;
    const int code = transfer->failure;

    if (!is_race(code) && code != EACCES)
        item->misses = PLAN_MISSES_MAX;
    else if (item->misses < PLAN_MISSES_MAX)
        item->misses++;
    const bool is_stuck = item->misses == PLAN_MISSES_MAX;
    item->retry_ms = clock_ms() + (is_stuck ? STUCK_RETRY_MS : item->misses > 1 ? RETRY_MS : 0);
    if (is_stuck && !is_race(code) && !is_bad_name(code))
        give_up(mirror, transfer);
}

/* What the marker kept there may flow now, and a flush that is under way must wait for that. */
static void on_marker_gone(struct mirror *mirror, const struct item *marker)
{
    for (struct item *item = marker->parent->children; item; item = item->next)
        reconsider(item);
    if (mirror->flushing > mirror->flushed && ++mirror->partial_rounds < PARTIAL_ROUNDS_MAX) {
        mirror->is_partial = true;
        mirror->flush_rounds = 0;
    }
}

void round_conclude(struct mirror *mirror, struct file_transfer *transfer)
{
    const char *const *markers = mirror->rules.markers;
    struct item *item = transfer->item;

    if (transfer->failure) {
        item->state.pending_way = WAY_NONE;
        state_log_add(item);
        note_miss(mirror, transfer);
    } else {
        plan_agree(item, &transfer->new);
        item->due_ms = item->misses = 0;
        if (!transfer->new.mode && markers &&text_in(item->name, markers))
            on_marker_gone(mirror, item);
    }
    if (item->is_owed &&
        (transfer->failure ? item->misses == PLAN_MISSES_MAX : !transfer->is_outdated)) {
        item->is_owed = false;
        mirror->owed--;
    }
    item_mark_due(item);
    round_start_by(mirror, clock_ms() + (mirror->flushing > mirror->flushed ? 0 : ROUND_GATHER_MS));
    round_count_progress(mirror, transfer, 0);
    transfer_free(transfer);
}

/* From here on the far side may have it, and a new start must not take it for a change. */
void round_on_sent(void *context, struct file_transfer *transfer)
{
    struct item *item = transfer->item;

    round_count_progress(context, transfer, 0);
    item_mark_stale(item);
    if (transfer->failure)
        return;
    item->state.pending = transfer->new;
    item->state.pending_way = WAY_OUT;
    item->state.receipt = transfer->receipt;
    state_log_add(item);
}

static void forget_far(struct item *item)
{
    item->state.far = (struct file_version){0};
    item->state.is_open = false;
}

static void forget_base(struct item *item)
{
    item->state.base = (struct file_version){0};
    item->state.pending_way = WAY_NONE;
}

bool round_on_welcome(struct mirror *mirror, struct reader *message)
{
    struct file_inventory *inventory = &mirror->inventory;
    const uint64_t pairing = reader_u64(message);
    const bool tells_anew = reader_u8(message);

    if (message->failed)
        return false;
    mirror->state = ROUND_ASKING;
    mirror->is_stranger = !pairing || pairing != inventory->pairing;
    if (mirror->is_stranger || tells_anew)
        item_each(&inventory->top, forget_far);
    if (mirror->is_stranger)
        item_each(&inventory->top, forget_base);
    inventory->pairing = pairing;
    if (mirror->is_stranger || tells_anew)
        state_log_rewrite(inventory);
    return true;
}

bool round_on_entry(struct mirror *mirror, struct reader *message)
{
    const char *path = reader_string(message);
    const struct file_version version = version_read(message);
    const uint8_t flags = reader_u8(message);
    const uint64_t receipt = reader_u64(message);
    const uint32_t age_ms = reader_u32(message);
    struct item *item = message->failed ? NULL : inventory_find(&mirror->inventory, path, true);

    if (!item)
        return false;
    struct item_state *state = &item->state;
    state->far = version;
    state->is_open = S_ISDIR(version.mode) && (flags & ENTRY_OPEN);
    if (state->pending_way == WAY_OUT && receipt == state->receipt && !item->transfer)
        plan_agree(item, &state->pending);
    /* What a stranger has not touched since it last crossed is old, and no change. */
    if (mirror->is_stranger && (flags & ENTRY_UNTOUCHED) && state->mine.mode && version.mode)
        state->base = version;
    item->seen = mirror->inventory.tick;
    item->settles_ms = plan_settles_at(&version, age_ms);
    item_mark_due(item);
    state_log_add(item);
    state_log_tidy(&mirror->inventory);
    return true;
}

bool round_on_answered(struct mirror *mirror)
{
    struct file_inventory *inventory = &mirror->inventory;

    inventory_scan(inventory);
    if (inventory->is_stopped)
        return true;
    if (--mirror->answers_due > 0) {
        inventory->tick++;
    } else if (mirror->descents++ < DESCENTS_MAX &&
               plan_folders(&mirror->rules, &inventory->top, &mirror->wire)) {
        inventory->tick++;
        ask(mirror, false);
    } else {
        carry_out(mirror);
    }
    return true;
}

struct file_transfer *round_find_transfer(struct mirror *mirror, struct reader *message,
                                          enum mirror_way way)
{
    const struct item *item = inventory_find(&mirror->inventory, reader_string(message), false);

    return item && item->transfer && item->transfer->way == way ? item->transfer : NULL;
}

bool round_on_result(struct mirror *mirror, struct reader *message)
{
    struct file_transfer *transfer = round_find_transfer(mirror, message, WAY_OUT);
    const uint32_t code = reader_u32(message);

    if (!transfer || transfer->stage != STAGE_ENDED || message->failed || code > INT16_MAX)
        return false;
    if (!transfer->failure)
        transfer->failure = (int)code;
    if (!transfer->failure) {
        transfer->item->state.far = transfer->new;
        transfer->item->state.is_open = S_ISDIR(transfer->new.mode);
    }
    if (!transfer->failure && mirror->rules.on_delivery &&
        version_equal(&transfer->item->state.mine, &transfer->new))
        mirror->rules.on_delivery(mirror->rules.context, transfer->item->path,
                                  &transfer->item->state.stamp);
    mirror->prompt_left -= !(transfer->flags & TRANSFER_BULK);
    round_conclude(mirror, transfer);
    return true;
}
