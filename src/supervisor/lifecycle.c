#include "supervisor/lifecycle.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"
#include "engine/container.h"
#include "remote/remote.h"
#include "supervisor/features.h"
#include "supervisor/init_channel.h"

enum {
    /* Init exits as soon as we hang up. If it cannot, the engine kills it after this long. */
    HANG_UP_GRACE_MS = 1000,
    WIND_DOWN_GRACE_MS = 3000,
    LAST_REPORTS_MS = 2000,
};

void lifecycle_advance(struct supervisor *supervisor, enum session_state state)
{
    if (state <= supervisor->state)
        return;
    supervisor->state = state;
    if (state < SESSION_ENDING)
        supervisor->reached = state;
}

bool lifecycle_has_started(const struct supervisor *supervisor)
{
    return supervisor->reached >= SESSION_READY;
}

void lifecycle_set_cause(struct supervisor *supervisor, enum end_cause cause)
{
    supervisor->end.cause = MAX(supervisor->end.cause, cause);
}

/* Programs that ran ahead have started already, and their reports may still be on their way. */
static void close_channel(struct supervisor *supervisor)
{
    if (supervisor->init && supervisor->reached >= SESSION_RUNNING &&
        supervisor->session.config->monitor.run_ahead) {
        supervisor->last_reports = TAKE(supervisor->init);
        async_channel_end_sending(supervisor->last_reports);
    }
    async_channel_free(TAKE(supervisor->init));
}

void lifecycle_take_last_reports(struct supervisor *supervisor)
{
    const int64_t deadline = clock_ms() + LAST_REPORTS_MS;

    for (int64_t left = LAST_REPORTS_MS; supervisor->last_reports && left > 0;
         left = deadline - clock_ms()) {
        if (!async_channel_pump(supervisor->last_reports, left))
            break;
    }
    async_channel_free(TAKE(supervisor->last_reports));
}

void lifecycle_cut_off(struct supervisor *supervisor)
{
    if (supervisor->end.cut_off)
        return;
    supervisor->end.cut_off = true;
    if (lifecycle_has_started(supervisor) && supervisor->state < SESSION_CLOSED)
        features_cut_off(supervisor->features);
}

void lifecycle_hang_up(struct supervisor *supervisor)
{
    if (supervisor->state >= SESSION_ENDING)
        return;
    /* First, since a feature's last look may record something that stops the session again. */
    lifecycle_advance(supervisor, SESSION_ENDING);
    if (lifecycle_has_started(supervisor))
        features_stopping(supervisor->features);
    close_channel(supervisor);
    if (!supervisor->end.in_order)
        lifecycle_cut_off(supervisor);
    loop_forget(&supervisor->summary_written);
    loop_forget(&supervisor->freezer.patience);
    if (supervisor->remote_end)
        event_active(supervisor->remote_end, 0, 0);
    if (supervisor->reaper)
        loop_arm(supervisor->reaper,
                 supervisor->freezer.state == FREEZER_FROZEN ? 0 : HANG_UP_GRACE_MS);
}

void lifecycle_complete(struct supervisor *supervisor)
{
    lifecycle_set_cause(supervisor, END_COMPLETED);
    supervisor->end.in_order |= supervisor->state < SESSION_ENDING;
    lifecycle_hang_up(supervisor);
}

/* Returns false if as weighty a cause is known already. */
static bool explain_end(struct supervisor *supervisor, enum end_cause cause, int status,
                        const char *reason)
{
    if (supervisor->end.cause >= cause)
        return false;
    supervisor->end.cause = cause;
    supervisor->end.status = status;
    free(supervisor->end.reason);
    supervisor->end.reason = xstrdup(reason);
    return true;
}

void lifecycle_stop(struct supervisor *supervisor, int status, const char *reason)
{
    if (explain_end(supervisor, END_STOPPED, status, reason))
        lifecycle_hang_up(supervisor);
    lifecycle_cut_off(supervisor);
}

/* An engine that shuts down may be gone before it has reported the exit, so init's word decides. */
void lifecycle_blame_engine(struct supervisor *supervisor)
{
    lifecycle_stop(supervisor, STATUS_ERROR,
                   supervisor->end.cause == END_DISMISSED
                       ? "the Docker engine shut down, or was told to stop the container; start "
                         "the session again"
                       : "the Docker engine went away; once it is back, start the session again");
}

void lifecycle_wind_down(struct supervisor *supervisor, int status, const char *reason)
{
    if (!explain_end(supervisor, END_WOUND_DOWN, status, reason) ||
        supervisor->state >= SESSION_ENDING)
        return;
    if (supervisor->state == SESSION_RUNNING && supervisor->freezer.state == FREEZER_THAWED)
        lifecycle_signal(supervisor, SIGTERM, WIND_DOWN_GRACE_MS);
    else
        lifecycle_insist(supervisor);
}

void lifecycle_insist(struct supervisor *supervisor)
{
    if (supervisor->end.cause == END_WOUND_DOWN) {
        supervisor->end.cause = END_STOPPED;
        lifecycle_hang_up(supervisor);
    } else if (supervisor->state < SESSION_ENDING) {
        lifecycle_stop(supervisor, STATUS_SIGNALLED + SIGKILL, "it did not end when asked to");
    }
}

void lifecycle_signal(struct supervisor *supervisor, int signal, int64_t grace_ms)
{
    const bool asks_to_end = process_is_ending_signal(signal);
    const bool has_command = supervisor->reached == SESSION_RUNNING;

    /* A paused command gets any other signal when it is resumed. */
    if (asks_to_end && (!has_command || supervisor->freezer.state != FREEZER_THAWED)) {
        AUTO_FREE char *reason = xasprintf("it got SIG%s", sigabbrev_np(signal));
        lifecycle_stop(supervisor, STATUS_SIGNALLED + signal, reason);
        return;
    }
    if (asks_to_end && supervisor->state >= SESSION_ENDING)
        lifecycle_cut_off(supervisor);
    if (!has_command || supervisor->state >= SESSION_ENDING)
        return;
    init_channel_send(supervisor, WIRE_SIGNAL, (uint32_t)signal, -1);
    if (grace_ms && !evtimer_pending(supervisor->grace, NULL))
        loop_arm(supervisor->grace, grace_ms);
}

void lifecycle_act(struct supervisor *supervisor, enum remote_action action,
                   engine_handler *handler)
{
    const char *id = supervisor->container.id;

    if (supervisor->session.remote)
        remote_act(supervisor->session.remote, id, action, handler, supervisor);
    else
        container_act_async(supervisor->launch->engine, id, remote_action_name(action), handler,
                            supervisor);
}

static void append(struct supervisor *supervisor, cJSON *event)
{
    struct error error;

    if (features_append(supervisor->features, event, &error) < 0)
        lifecycle_stop(supervisor, STATUS_ERROR, error.text);
}

/* Claude Code asks its provider for its settings every hour, at its prompt too. Work is a POST. */
static bool shows_work(const cJSON *event)
{
    return !record_is(event, "dns", "lookup") &&
           (!json_flag(event, "model") || text_equal(json_text(event, "method"), "POST"));
}

/* The event and its alerts are all on record before any response, which may end the session. */
bool lifecycle_record(struct supervisor *supervisor, cJSON *event)
{
    AUTO_JSON cJSON *alerts = cJSON_CreateArray();

    supervisor->event_count += shows_work(event);
    features_evaluate(supervisor->features, event, alerts);
    append(supervisor, event);
    for (cJSON *alert = alerts->child; alert; alert = alert->next) {
        json_set_integer(alert, "cause", json_integer(event, "seq"));
        append(supervisor, alert);
        supervisor->worst_alert = MAX(supervisor->worst_alert, record_level(alert));
    }
    JSON_FOREACH(alert, alerts)
        features_respond(supervisor->features, alert);
    cJSON_Delete(event);
    return supervisor->end.cause != END_STOPPED;
}
