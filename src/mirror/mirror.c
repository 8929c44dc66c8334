#include "mirror/mirror.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/thread.h"
#include "mirror/inward.h"
#include "mirror/scan.h"
#include "mirror/state_log.h"

static bool enters(void *context, const struct item *folder)
{
    const struct mirror *mirror = context;

    return plan_flow(&mirror->rules, folder->path, folder->state.mine.mode) != MIRROR_NEITHER;
}

static bool on_committed(struct mirror *mirror)
{
    if (mirror->state != ROUND_COMMITTING || mirror->prompt_left || mirror->sender.last_word)
        return false;
    inward_install(mirror);
    if (!mirror->inventory.is_stopped)
        round_end(mirror);
    return true;
}

static bool on_failed(struct mirror *mirror, struct reader *message)
{
    AUTO_FREE char *text = text_escaped(reader_string(message));

    error_set(inventory_stop(&mirror->inventory), "beside the sandbox: %.500s", text);
    return true;
}

static bool on_message(void *context, uint16_t type, struct reader *message)
{
    struct mirror *mirror = context;

    switch (type) {
    case WIRE_WELCOME:
        return mirror->state == ROUND_GREETING && round_on_welcome(mirror, message);
    case WIRE_NEWS:
        round_start_by(mirror, clock_ms() + ROUND_GATHER_MS);
        return true;
    case WIRE_ENTRY:
        return mirror->state == ROUND_ASKING && round_on_entry(mirror, message);
    case WIRE_ANSWERED:
        return mirror->state == ROUND_ASKING && round_on_answered(mirror);
    case WIRE_RESULT:
        return round_on_result(mirror, message);
    case WIRE_BEGIN:
    case WIRE_DATA:
    case WIRE_END:
        return inward_on_part(mirror, type, message);
    case WIRE_COMMITTED:
        return on_committed(mirror);
    case WIRE_FAILED:
        return on_failed(mirror, message);
    default:
        return false;
    }
}

/* Starts a round if one is due, and returns how long poll() may wait. */
static int keep_time(struct mirror *mirror)
{
    struct file_inventory *inventory = &mirror->inventory;
    const bool is_blind = watch_is_blind(inventory->watch);
    const int64_t now = clock_ms();

    if (mirror->bytes_left && now >= mirror->progress_ms) {
        struct file_transfer *transfer = TAILQ_FIRST(&mirror->sender.bulk);

        for (; transfer && transfer->stage == STAGE_BEGUN; transfer = TAILQ_NEXT(transfer, link))
            round_count_progress(mirror, transfer, transfer->new.size - transfer->offset);
        round_publish(mirror, false);
    }
    if (mirror->state != ROUND_NONE)
        return -1;
    if (is_blind && now >= mirror->rescan_ms) {
        item_mark_stale(&inventory->top);
        mirror->rescan_ms = now + INVENTORY_RESCAN_MS;
    }
    if (inventory->top.is_stale || inventory->top.has_stale)
        round_start_by(mirror, now + ROUND_GATHER_MS);
    if (now >= mirror->round_ms ||
        (mirror->flushing == mirror->flushed && mirror->tickets > mirror->flushed)) {
        mirror->state = ROUND_ASKING;
        round_start(mirror);
        return -1;
    }
    const int64_t until = MIN(mirror->round_ms, is_blind ? mirror->rescan_ms : INT64_MAX);
    return until == INT64_MAX ? -1 : (int)MIN(until - now, INT32_MAX);
}

static void take_turn(struct mirror *mirror)
{
    struct file_inventory *inventory = &mirror->inventory;
    const int timeout = keep_time(mirror);

    sender_fill(&mirror->sender, &mirror->wire);
    wire_write(&mirror->wire, inventory);

    const bool has_output = wire_backlog(&mirror->wire) || !sender_is_idle(&mirror->sender);
    /* During a round, events wait in the kernel, so a stalled link costs no memory here. */
    struct pollfd fds[] = {
        {mirror->wire.channel.fd, (short)(POLLIN | (has_output ? POLLOUT : 0)), 0},
        {mirror->state == ROUND_NONE ? watch_fd(inventory->watch) : -1, POLLIN, 0},
        {mirror->wake, POLLIN, 0},
    };
    if (inventory->is_stopped || poll(fds, ARRAY_SIZE(fds), timeout) < 0)
        return;
    if (fds[2].revents)
        eventfd_read(mirror->wake, &(eventfd_t){0});
    if (fds[1].revents)
        inventory_hear(inventory);
    if (fds[0].revents & ~POLLOUT)
        wire_read(&mirror->wire, inventory, on_message, mirror);
}

static void greet(struct mirror *mirror)
{
    struct file_inventory *inventory = &mirror->inventory;

    if (mirror->archive) {
        AUTO_FREE char *folder = path_parent(mirror->archive);
        state_log_open(inventory, open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
                       path_name(mirror->archive));
    }
    struct buf *out = wire_begin(&mirror->wire, WIRE_HELLO, NULL);
    buf_add_u64(out, inventory->pairing);
    buf_add_u64(out, inventory_digest(inventory));
    buf_add_string(out, mirror->only ? mirror->only : "");
    wire_end(&mirror->wire);
    round_start(mirror);
}

static void *run(void *context)
{
    struct mirror *mirror = context;
    struct file_inventory *inventory = &mirror->inventory;

    greet(mirror);
    while (!inventory->is_stopped)
        take_turn(mirror);
    state_log_flush(inventory);
    channel_close(&mirror->wire.channel);
    if (*inventory->failure.text) {
        error_prefix(&inventory->failure, "cannot keep %s in step", inventory->replica.path);
        round_publish(mirror, true);
    }
    return NULL;
}

static void release(struct mirror *mirror)
{
    transfer_free_all(&mirror->inventory);
    inventory_close(&mirror->inventory);
    channel_close(&mirror->wire.channel);
    buf_free(&mirror->wire.output);
    fd_close(&mirror->wake);
    strv_free(&mirror->in_place);
    free(mirror->only);
    free(mirror->archive);
    pthread_mutex_destroy(&mirror->mutex);
    free(mirror);
}

static int launch(struct mirror *mirror, const struct mirror_options *options, struct error *error)
{
    if (replica_open(&mirror->inventory.replica, options->folder, options->owner, error) < 0)
        return -1;
    /* A folder that only flows outward may be the user's own, whose modes must stay. */
    mirror->inventory.replica.is_ours = options->rules.flow != NULL;
    mirror->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (mirror->wake < 0 || getentropy(&mirror->receipts, sizeof mirror->receipts) < 0 ||
        thread_start(&mirror->thread, run, mirror) < 0)
        return error_errno(error, "cannot start to mirror %s", options->folder);
    return 0;
}

struct mirror *mirror_start(const struct mirror_options *options, struct error *error)
{
    struct mirror *mirror = xcalloc(1, sizeof *mirror);

    pthread_mutex_init(&mirror->mutex, NULL);
    mirror->wake = -1;
    mirror->news = options->news;
    mirror->rules = options->rules;
    mirror->breaks_locks = options->breaks_locks;
    mirror->inward_max = options->inward_max;
    mirror->wire.channel.fd = options->socket;
    alloc_replace(&mirror->only, options->only);
    alloc_replace(&mirror->archive, options->archive);
    if (options->in_place)
        strv_add_all(&mirror->in_place, strv_array(options->in_place));
    mirror->inventory.only = mirror->only;
    mirror->inventory.enters = enters;
    mirror->inventory.context = mirror;
    inventory_open(&mirror->inventory);
    sender_open(&mirror->sender, round_on_sent, mirror);
    TAILQ_INIT(&mirror->batch);
    if (launch(mirror, options, error) == 0)
        return mirror;
    release(mirror);
    return NULL;
}

uint64_t mirror_catch_up(struct mirror *mirror)
{
    const uint64_t ticket = ++mirror->tickets;

    eventfd_write(mirror->wake, 1);
    return ticket;
}

uint64_t mirror_flush(struct mirror *mirror)
{
    mirror->wants_rescan = true;
    return mirror_catch_up(mirror);
}

struct mirror_status mirror_status(struct mirror *mirror)
{
    pthread_mutex_lock(&mirror->mutex);
    const struct mirror_status status = mirror->status;
    pthread_mutex_unlock(&mirror->mutex);
    return status;
}

void mirror_free(struct mirror *mirror)
{
    if (!mirror)
        return;
    mirror->inventory.is_stopped = true;
    eventfd_write(mirror->wake, 1);
    pthread_join(mirror->thread, NULL);
    release(mirror);
}
