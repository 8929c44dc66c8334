#include "workspace/sync/worker.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/thread.h"
#include "workspace/held_survey.h"
#include "workspace/history/diffstat.h"
#include "workspace/sync/sync.h"

enum {
    /* A save is several events, and a temporary file is best never seen. */
    QUIET_MS = 15,
    GATHER_MS_MAX = 60,
    /* So many files in a tick make a storm. */
    STORM_FILES = 40,
    STORM_TICK_MS = 250,
    STORM_MS_MAX = 5000,
    /* Without a watch on every folder, it looks at everything for this share of the time. */
    SWEEP_SHARE = 10,
    SWEEP_MS_MIN = 500,
    SWEEP_COST_STEP_MS = 10,
    REST_MS = 3000,
    /* Changes are only counted while somebody asks, and for this share of the time at most. */
    TALLY_SHARE = 10,
    TALLY_PATIENCE_MS = 1000,
};

/* Times are clock_ms(), and 0 stands for never. */
struct timetable {
    int64_t sweep;
    int64_t sweep_cost; /* how long looking at everything is taken to last */
    int64_t rest;
    int64_t tick;
    size_t heard; /* changes, before this tick */
};

static void queue_event(void *context, cJSON *event)
{
    struct sync_worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    cJSON_AddItemToArray(worker->events, event);
    pthread_mutex_unlock(&worker->lock);
    eventfd_write(worker->wake_loop, 1);
}

struct record_sink worker_sink(struct sync_worker *worker)
{
    return (struct record_sink){queue_event, worker};
}

void worker_deliver(struct sync_worker *worker)
{
    eventfd_t count;

    eventfd_read(worker->wake_loop, &count);
    pthread_mutex_lock(&worker->lock);
    AUTO_JSON cJSON *events = worker->events;
    worker->events = cJSON_CreateArray();
    pthread_mutex_unlock(&worker->lock);

    while (events->child) {
        cJSON *event = cJSON_DetachItemViaPointer(events, events->child);
        if (record_is(event, "notice", NULL)) {
            session_notify(worker->session, "%s", json_text(event, "message"));
            cJSON_Delete(event);
        } else if (record_is(event, "survey", NULL)) {
            if (worker->sync)
                held_question_update(&worker->held, worker->session, json_get(event, "held"));
            cJSON_Delete(event);
        } else {
            session_record(worker->session, event);
        }
    }
}

static void on_events(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    worker_deliver(context);
}

int worker_init(struct sync_worker *worker, struct session *session, struct error *error)
{
    *worker = (struct sync_worker){
        .session = session,
        .asks = question_can_ask(session),
        .wake_thread = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .wake_loop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .events = cJSON_CreateArray(),
    };
    if (worker->wake_thread < 0 || worker->wake_loop < 0)
        return error_errno(error, "cannot prepare the sync");
    worker->delivery =
        loop_watch(session->loop, worker->wake_loop, EV_READ | EV_PERSIST, on_events, worker);
    return 0;
}

/* Pushes come first, as what was pushed must never be taken for the remote's own. */
static bool take_mail(struct sync_worker *worker, bool *stopping, int64_t *flushes)
{
    eventfd_t count;

    eventfd_read(worker->wake_thread, &count);
    pthread_mutex_lock(&worker->lock);
    AUTO_STRV struct strv pushed = worker->pushed_tips, remote = worker->remote_tips;
    worker->pushed_tips = worker->remote_tips = (struct strv){0};
    *stopping = worker->stopping;
    *flushes = worker->flushes_asked;
    worker->sync->hurried = worker->flushes_asked > worker->flushes_done;
    pthread_mutex_unlock(&worker->lock);

    if (pushed.count > 0)
        repositories_saw_push(worker->sync->repositories, &pushed);
    if (remote.count > 0)
        repositories_saw_remote(worker->sync->repositories, &remote);
    return remote.count > 0 || worker->sync->hurried;
}

static int64_t earlier(int64_t left, int64_t right)
{
    return !left || (right && right < left) ? right : left;
}

static bool is_due(int64_t time)
{
    return time && time <= clock_ms();
}

static void begin_tick(const struct sync *sync, struct timetable *times)
{
    times->tick = clock_ms() + STORM_TICK_MS;
    times->heard = sync->changes_heard;
}

/* As poll(). Only meanwhile can a mirror write in the copy, so no pass sees half of a batch. */
static int doze(struct sync *sync, struct pollfd *fds, nfds_t count, int timeout_ms)
{
    sync_unlock(sync);
    const int ready = poll(fds, count, timeout_ms);
    sync_lock(sync);
    return ready;
}

/* Copying alongside a checkout or an unpacking would take the disk and a core from it. */
static void await_end_of_storm(const struct sync_worker *worker, struct timetable *times)
{
    struct sync *sync = worker->sync;
    struct pollfd mail = {worker->wake_thread, POLLIN, 0};
    const int64_t limit = clock_ms() + STORM_MS_MAX;

    while (sync->changes_heard >= times->heard + STORM_FILES && !is_due(limit)) {
        begin_tick(sync, times);
        if (doze(sync, &mail, 1, STORM_TICK_MS) != 0)
            return;
        sync_listen(sync);
    }
}

static void await_news(const struct sync_worker *worker, struct timetable *times)
{
    struct pollfd fds[] = {{worker->wake_thread, POLLIN, 0},
                           {watch_fd(worker->sync->watch), POLLIN, 0}};
    const int64_t next = earlier(worker->sync->due_ms, earlier(times->sweep, times->rest));
    const int64_t left = next - clock_ms();

    doze(worker->sync, fds, ARRAY_SIZE(fds), !next ? -1 : left > 0 ? (int)left : 0);
    if (times->tick <= clock_ms())
        begin_tick(worker->sync, times);
    /* Asleep, and not woken for each event: a build makes thousands a second. */
    for (int waited = 0; fds[1].revents && !fds[0].revents && waited < GATHER_MS_MAX;
         waited += QUIET_MS) {
        sync_listen(worker->sync);
        doze(worker->sync, fds, 1, QUIET_MS);
        poll(fds + 1, 1, 0);
    }
    await_end_of_storm(worker, times);
}

/*
 * A sweep that found much to copy lasts far longer than looking does, and must not put the next one
 * off by ten times that. So the cost falls at once, but no more than doubles.
 */
static void plan_sweep(struct timetable *times, int64_t took_ms)
{
    const int64_t most = 2 * times->sweep_cost + SWEEP_COST_STEP_MS;

    times->sweep_cost = took_ms < most ? took_ms : most;
    times->sweep = clock_ms() + SWEEP_MS_MIN + times->sweep_cost * SWEEP_SHARE;
}

static void step(struct sync_worker *worker, struct timetable *times)
{
    struct sync *sync = worker->sync;
    const bool was_failing = *sync->failure.text,
               sweep = is_due(times->sweep) || (times->sweep && sync->hurried);
    const int64_t began = clock_ms();

    sync_step(sync, sweep);
    const int64_t now = clock_ms();
    if (sweep)
        plan_sweep(times, now - began);
    else
        times->rest = now + REST_MS;
    if (*sync->failure.text && !was_failing) {
        AUTO_FREE char *text = xasprintf("the sync is behind: %s", sync->failure.text);
        sync_notify(sync, text);
    }
    if (worker->asks && sync->holds_logged > 0 && !sync->options.clone) {
        cJSON *survey = record_new("survey", "held");
        json_set(survey, "held", held_survey(sync->history, &sync->sides[SIDE_USER]));
        queue_event(worker, survey);
    }
}

static void tally_if_wanted(struct sync_worker *worker)
{
    struct sync *sync = worker->sync;
    const int64_t began = clock_ms();

    pthread_mutex_lock(&worker->lock);
    const bool wanted = worker->tally_is_wanted && !worker->stopping;
    pthread_mutex_unlock(&worker->lock);
    if (!wanted)
        return;
    cJSON *tally = cJSON_CreateObject();
    diffstat_add(&(struct diffstat_request){sync->history, &sync->sides[SIDE_USER], sync->policy,
                                            .patience_ms = TALLY_PATIENCE_MS},
                 tally);
    json_set_integer(tally, "commits", repositories_count_commits(sync->repositories, NULL));

    pthread_mutex_lock(&worker->lock);
    cJSON_Delete(worker->tally);
    worker->tally = tally;
    worker->tally_due_ms = began + (clock_ms() - began) * TALLY_SHARE;
    worker->tally_is_stale = worker->tally_is_wanted = false;
    pthread_mutex_unlock(&worker->lock);
}

static void *run(void *context)
{
    struct sync_worker *worker = context;
    struct sync *sync = worker->sync;
    struct timetable times = {.rest = clock_ms() + REST_MS};

    sync_lock(sync);
    if (sync_has_news(sync))
        sync_schedule(sync, 0);
    for (bool stopping = false; !stopping;) {
        if (!times.sweep && watch_is_blind(sync->watch))
            times.sweep = clock_ms() + SWEEP_MS_MIN;
        await_news(worker, &times);
        int64_t flushes;
        const bool mail = take_mail(worker, &stopping, &flushes);

        if (!stopping &&
            (mail || sync_has_news(sync) || is_due(sync->due_ms) || is_due(times.sweep))) {
            step(worker, &times);
            pthread_mutex_lock(&worker->lock);
            worker->flushes_done = flushes;
            worker->tally_is_stale = true;
            pthread_mutex_unlock(&worker->lock);
            /* What the pass heard has been read already, and would not wake us. */
            if (sync_has_news(sync) && !*sync->failure.text)
                sync_schedule(sync, QUIET_MS);
        } else if (is_due(times.rest)) {
            times.rest = 0;
            repositories_rest(sync->repositories);
            malloc_trim(0);
        }
        tally_if_wanted(worker);
    }
    sync_unlock(sync);
    return NULL;
}

int worker_start(struct sync_worker *worker, struct sync *sync, struct error *error)
{
    worker->sync = sync;
    if (thread_start(&worker->thread, run, worker) == 0)
        return 0;
    worker->sync = NULL;
    return error_errno(error, "cannot start the sync");
}

static void post(struct sync_worker *worker, struct strv *box, const struct strv *tips)
{
    pthread_mutex_lock(&worker->lock);
    strv_add_all(box, strv_array(tips));
    pthread_mutex_unlock(&worker->lock);
    eventfd_write(worker->wake_thread, 1);
}

void worker_saw_remote(struct sync_worker *worker, const struct strv *tips)
{
    post(worker, &worker->remote_tips, tips);
}

void worker_saw_push(struct sync_worker *worker, const struct strv *tips)
{
    post(worker, &worker->pushed_tips, tips);
}

int64_t worker_flush(struct sync_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    const int64_t ticket = ++worker->flushes_asked;
    pthread_mutex_unlock(&worker->lock);
    eventfd_write(worker->wake_thread, 1);
    return ticket;
}

bool worker_has_flushed(struct sync_worker *worker, int64_t ticket)
{
    pthread_mutex_lock(&worker->lock);
    const bool done = worker->flushes_done >= ticket;
    pthread_mutex_unlock(&worker->lock);
    return done;
}

void worker_report_changes(struct sync_worker *worker, cJSON *reply)
{
    pthread_mutex_lock(&worker->lock);
    for (const char *const *key = WORDS("files", "insertions", "deletions", "commits"); *key; key++)
        json_set_integer(reply, *key, json_integer(worker->tally, *key));
    const bool asks = (worker->tally_is_stale || !worker->tally) && !worker->tally_is_wanted &&
                      worker->tally_due_ms <= clock_ms();
    worker->tally_is_wanted |= asks;
    pthread_mutex_unlock(&worker->lock);
    if (asks)
        eventfd_write(worker->wake_thread, 1);
}

void worker_stop(struct sync_worker *worker)
{
    if (!worker->sync)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    eventfd_write(worker->wake_thread, 1);
    pthread_join(worker->thread, NULL);
    worker->sync = NULL;
}

void worker_free(struct sync_worker *worker)
{
    if (!worker->session)
        return;
    held_question_free(&worker->held);
    loop_forget(&worker->delivery);
    fd_close(&worker->wake_thread);
    fd_close(&worker->wake_loop);
    cJSON_Delete(worker->events);
    cJSON_Delete(worker->tally);
    strv_free(&worker->remote_tips);
    strv_free(&worker->pushed_tips);
}
