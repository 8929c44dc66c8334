#include "workspace/guard.h"

#include <errno.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/stored.h"

enum {
    /* A write through a memory map raises no event, and the kernel may refuse a watch. */
    RECHECK_MS = 2000,
    BLIND_RECHECK_MS = 200,
    /* Unattributed settings that are let pass before they count as plants. */
    DOUBTS_MAX = 20,
};

static const char *finding_for(struct workspace_guard *guard, const cJSON *record)
{
    const bool is_own_clone =
        guard->sweep.baseline && guard->sweep.baseline->clone_source && json_text(record, "id");

    if (aside_cause_is(record, ASIDE_SETTINGS) || is_own_clone)
        return "workspace.set-aside";
    if (aside_cause_is(record, ASIDE_UNATTRIBUTED) && ++guard->doubts <= DOUBTS_MAX)
        return "workspace.unattributed";
    guard->planted_this_round = true;
    /* What could not be moved is still there, so the session must not go on. */
    if (guard->live && (guard->rounds_with_plants > 0 || !json_text(record, "id")))
        return "workspace.replant";
    return "workspace.plant";
}

static void report(void *context, const cJSON *record)
{
    struct workspace_guard *guard = context;
    const char *id = json_text(record, "id"), *reason = json_text_or(record, "reason", "");
    AUTO_FREE char *name = aside_name(record);
    cJSON *event = record_new("file", "set-aside");

    if (id)
        strv_add(&guard->known_ids, id);
    else if (!guard->live)
        say("%s is still in place, and %s; do not run git there until you have looked", name,
            reason);
    json_set_text(event, "path", name);
    json_set_text(event, "reason", reason);
    json_set_text(event, "id", id);
    json_set_text(event, "finding", finding_for(guard, record));
    session_record(guard->session, event);
}

/* Sessions on one repository race to set a plant aside, and any of them may be guilty. */
static void report_others(struct workspace_guard *guard)
{
    AUTO_STRV struct strv ids = {0}, known = guard->known_ids;
    struct error ignored;

    guard->known_ids = (struct strv){0};
    strv_sort(&known);
    stored_list(guard->keeper.state, ASIDE_FOLDER, &ids);
    STRV_FOREACH(id, &ids) {
        AUTO_JSON cJSON *record = strv_sorted_contains(&known, id)
                                      ? NULL
                                      : aside_record(guard->keeper.state, id, &ignored);
        if (aside_cause_is(record, ASIDE_PLANT) &&
            text_equal(json_text(record, "work_tree"), guard->sweep.baseline->work_tree))
            report(guard, record);
        else
            strv_add(&guard->known_ids, id);
    }
}

/* A mount ends when the host replaces what it covers, as most editors do when they save. */
static void check_hidden(struct workspace_guard *guard)
{
    for (size_t i = 0; i < guard->hidden.count; i++) {
        struct item *hidden = guard->hidden.items[i];
        AUTO_ITEM struct item now = {0};

        watch_path(guard->sweep.watch, hidden->path);
        if (!hidden->id.inode || !item_read(&now, guard->sweep.tree, hidden->path, 0) ||
            file_id_equal(hidden->id, now.id))
            continue;
        hidden->id = (struct file_id){0};
        AUTO_FREE char *reason = xasprintf(
            "%s was replaced on the host and is no longer hidden; `stop`, or `resume` to share it",
            hidden->path);
        session_pause(guard->session, reason);
        session_notify(guard->session, "paused: %s", reason);
    }
}

static void check_metadata(struct workspace_guard *guard)
{
    struct sweep *sweep = &guard->sweep;
    struct error error;

    guard->planted_this_round = false;
    report_others(guard);
    sweep_run(sweep, NULL);
    guard->rounds_with_plants += guard->planted_this_round;
    /* Only a review after a crash reads it. If this fails, the next check tries again. */
    if (sweep->baseline_changed && baseline_save_metadata(sweep->baseline, &error) == 0)
        sweep->baseline_changed = false;
}

/* Returns false if the check must be put off, since another session has the turn. */
static bool check_metadata_in_turn(struct workspace_guard *guard)
{
    AUTO_CLOSE int turn = baseline_try_turn(guard->keeper.state);

    if (turn >= 0 || errno != EWOULDBLOCK)
        guard->turn_due_ms = 0;
    else if (guard->turn_due_ms == 0)
        guard->turn_due_ms = clock_ms() + BASELINE_TURN_PATIENCE_MS;
    if (clock_ms() < guard->turn_due_ms)
        return false;
    check_metadata(guard);
    return true;
}

static void check(struct workspace_guard *guard)
{
    struct watch *watch = guard->sweep.watch;

    check_hidden(guard);
    if (!guard->sweep.baseline->clone_source && !check_metadata_in_turn(guard)) {
        loop_arm(guard->on_timer, BASELINE_TURN_RETRY_MS);
        return;
    }

    /* The sweep may have read events of its own, which then wake nobody. */
    int64_t delay_ms = watch_is_incomplete(watch) ? BLIND_RECHECK_MS : RECHECK_MS;
    if (watch_changed(watch))
        delay_ms = 0;
    if (delay_ms < RECHECK_MS || guard->sweep.has_unpinned) {
        const struct timeval delay = clock_interval(delay_ms);
        evtimer_add(guard->on_timer, &delay);
    }
}

static void on_change(evutil_socket_t fd, short what, void *context)
{
    struct workspace_guard *guard = context;

    (void)fd;
    if (watch_changed(guard->sweep.watch) || (what & EV_TIMEOUT))
        check(guard);
}

void workspace_guard_init(struct workspace_guard *guard, struct session *session)
{
    guard->session = session;
    guard->keeper = (struct keeper){
        .state = session->project->state,
        .session = session->id,
        .on_record = report,
        .context = guard,
    };
}

int workspace_guard_start(struct workspace_guard *guard, struct error *error)
{
    struct event_base *loop = guard->session->loop;

    guard->keeper.tree = guard->sweep.tree;
    guard->sweep.keeper = &guard->keeper;
    guard->sweep.baseline_changed = false;
    guard->live = true;
    strv_free(&guard->known_ids);
    stored_list(guard->keeper.state, ASIDE_FOLDER, &guard->known_ids);
    for (size_t i = 0; i < guard->hidden.count; i++)
        watch_path(guard->sweep.watch, guard->hidden.items[i]->path);

    guard->on_change =
        event_new(loop, watch_fd(guard->sweep.watch), EV_READ | EV_PERSIST, on_change, guard);
    guard->on_timer = evtimer_new(loop, on_change, guard);
    if (!guard->on_change || !guard->on_timer || event_add(guard->on_change, NULL) < 0)
        return error_set(error, "cannot watch the repository");
    if (watch_is_incomplete(guard->sweep.watch))
        return error_set(error, "cannot watch the repository; raise fs.inotify.max_user_watches");
    return 0;
}

void workspace_guard_stop(struct workspace_guard *guard)
{
    if (guard->on_change)
        event_free(TAKE(guard->on_change));
    if (guard->on_timer)
        event_free(TAKE(guard->on_timer));
    guard->live = false;
}

void workspace_guard_free(struct workspace_guard *guard)
{
    workspace_guard_stop(guard);
    watch_free(guard->sweep.watch);
    sweep_free(&guard->sweep);
    snapshot_free(&guard->hidden);
    strv_free(&guard->known_ids);
}
