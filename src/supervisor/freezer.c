#include "supervisor/freezer.h"

#include <errno.h>
#include <stdlib.h>

#include "base/loop.h"
#include "remote/remote.h"
#include "supervisor/features.h"
#include "supervisor/init_channel.h"
#include "supervisor/lifecycle.h"

enum {
    /* For init's consent. The engine is then asked without it, which may work all the same. */
    CONSENT_TIMEOUT_MS = 10000,
    LINK_CHECK_MS = 1000,
};

enum freezer_state freezer_state(const struct supervisor *supervisor)
{
    return supervisor->freezer.next_reason ? FREEZER_FREEZING : supervisor->freezer.state;
}

void freezer_complete(struct supervisor *supervisor)
{
    supervisor->freezer.held_end = freezer_state(supervisor) != FREEZER_THAWED;
    if (!supervisor->freezer.held_end)
        lifecycle_complete(supervisor);
}

static void enter_frozen(struct supervisor *supervisor)
{
    struct freezer *freezer = &supervisor->freezer;
    cJSON *event = record_new("session", "pause");

    freezer->state = FREEZER_FROZEN;
    json_set_text(event, "reason", freezer->reason);
    if (lifecycle_record(supervisor, event))
        features_paused(supervisor->features);
}

static void freeze(struct supervisor *supervisor);

static void on_patience_over(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    freeze(context);
}

static void freeze_after(struct supervisor *supervisor, int64_t delay_ms)
{
    supervisor->freezer.patience =
        loop_timer(supervisor->session.loop, on_patience_over, supervisor);
    loop_arm(supervisor->freezer.patience, delay_ms);
}

/* The sandbox then starts nothing and reaches nothing, so its pause can wait for the link. */
static bool is_cut_off(const struct supervisor *supervisor)
{
    return supervisor->session.remote && remote_is_cut_off(supervisor->session.remote);
}

static void on_frozen(void *context, const struct error *failure)
{
    struct supervisor *supervisor = context;

    if (supervisor->state >= SESSION_ENDING)
        return;
    if (failure && is_cut_off(supervisor)) {
        freeze_after(supervisor, LINK_CHECK_MS);
        return;
    }
    if (failure) {
        AUTO_FREE char *reason = xasprintf("%s, and the engine cannot pause it (%s)",
                                           supervisor->freezer.reason, failure->text);
        lifecycle_stop(supervisor, STATUS_STOPPED, reason);
        features_notify(supervisor->features, "the sandbox could not be paused, so it was stopped");
        return;
    }
    enter_frozen(supervisor);
}

static void freeze(struct supervisor *supervisor)
{
    loop_forget(&supervisor->freezer.patience);
    if (is_cut_off(supervisor))
        freeze_after(supervisor, LINK_CHECK_MS);
    else
        lifecycle_act(supervisor, REMOTE_PAUSE, on_frozen);
}

static void ask_for_consent(struct supervisor *supervisor)
{
    supervisor->freezer.consents_due++;
    init_channel_send(supervisor, WIRE_PAUSE, 0, -1);
}

bool freezer_take_consent(struct supervisor *supervisor)
{
    struct freezer *freezer = &supervisor->freezer;

    if (freezer->consents_due == 0)
        return false;
    if (--freezer->consents_due == 0 && freezer->patience)
        freeze(supervisor);
    return true;
}

static void enter_freezing(struct supervisor *supervisor, const char *reason)
{
    struct freezer *freezer = &supervisor->freezer;

    freezer->state = FREEZER_FREEZING;
    alloc_replace(&freezer->reason, reason);
    if (freezer->consents_due == 0)
        freeze(supervisor);
    else
        freeze_after(supervisor, CONSENT_TIMEOUT_MS);
}

void freezer_pause(struct supervisor *supervisor, const char *reason)
{
    struct freezer *freezer = &supervisor->freezer;

    /* Nothing is left to freeze but what is on its way out. */
    if (!supervisor->init) {
        if (supervisor->state >= SESSION_ENDING)
            lifecycle_cut_off(supervisor);
        return;
    }
    /* Only a service can give cause so early, and there is nothing yet to come back to. */
    if (supervisor->state == SESSION_STARTING) {
        lifecycle_stop(supervisor, STATUS_STOPPED, reason);
        return;
    }
    if (remote_terms(supervisor->session.remote)->cannot_pause) {
        session_stop(&supervisor->session, STATUS_STOPPED, "%s, and it cannot be paused", reason);
        return;
    }
    switch (freezer->state) {
    case FREEZER_THAWED:
        ask_for_consent(supervisor);
        enter_freezing(supervisor, reason);
        break;
    case FREEZER_FREEZING:
        break;
    case FREEZER_FROZEN:
        features_paused(supervisor->features);
        break;
    case FREEZER_THAWING:
        /* The sandbox runs before the engine has told us so. */
        if (!freezer->next_reason) {
            freezer->next_reason = xstrdup(reason);
            ask_for_consent(supervisor);
        }
        break;
    }
}

static void fail_to_thaw(struct supervisor *supervisor, const struct error *failure)
{
    struct freezer *freezer = &supervisor->freezer;

    freezer->thaw_failure = *failure;
    /* Without a refusal, or with signs of life, it may run while we take it for frozen. */
    if (failure->code == ENOTCONN || freezer->next_reason)
        session_stop(&supervisor->session, STATUS_ERROR, "the engine cannot resume it (%s)",
                     failure->text);
    else
        enter_frozen(supervisor);
}

static void on_thawed(void *context, const struct error *failure)
{
    struct supervisor *supervisor = context;
    struct freezer *freezer = &supervisor->freezer;

    if (supervisor->state >= SESSION_ENDING)
        return;
    if (failure) {
        fail_to_thaw(supervisor, failure);
        return;
    }
    AUTO_FREE char *next_reason = TAKE(freezer->next_reason);
    freezer->state = FREEZER_THAWED;
    free(TAKE(freezer->reason));
    if (next_reason)
        enter_freezing(supervisor, next_reason);
    else if (freezer->held_end)
        freezer_complete(supervisor);
}

/*
 * The record comes first. The sandbox runs before the engine answers, and it is this event that
 * makes the monitor respond anew to what led to the pause.
 */
static void thaw(struct supervisor *supervisor)
{
    supervisor->freezer.state = FREEZER_THAWING;
    supervisor->freezer.thaw_failure = (struct error){0};
    if (!lifecycle_record(supervisor, record_new("session", "resume")))
        return;
    features_resuming(supervisor->features);
    init_channel_send(supervisor, WIRE_RESUME, 0, -1);
    lifecycle_act(supervisor, REMOTE_UNPAUSE, on_thawed);
}

/* A call joins one thaw, and marks its reply so. A pause after that is another matter. */
int freezer_resume(struct supervisor *supervisor, struct control_call *call, struct error *error)
{
    const struct freezer *freezer = &supervisor->freezer;
    const bool joined = json_flag(call->reply, "resumed");

    if (joined && *freezer->thaw_failure.text)
        return error_set(error, "the engine cannot resume the sandbox: %s",
                         freezer->thaw_failure.text);
    if (joined && freezer->state != FREEZER_THAWING)
        return 0;
    if (freezer->state != FREEZER_THAWED && supervisor->state >= SESSION_ENDING)
        return error_set(error, "the session is ending");
    if (!joined && freezer->state != FREEZER_THAWED && is_cut_off(supervisor))
        return error_set(error, "the link to the engine is down; resume it once that is back");
    if (freezer->state == FREEZER_FROZEN)
        thaw(supervisor);
    json_set_flag(call->reply, "resumed", freezer->state == FREEZER_THAWING);
    return freezer->state == FREEZER_THAWED ? 0 : CONTROL_PENDING;
}
