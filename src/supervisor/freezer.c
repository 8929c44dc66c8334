#include "supervisor/freezer.h"

#include <stdlib.h>

#include "engine/container.h"
#include "supervisor/features.h"
#include "supervisor/init_channel.h"
#include "supervisor/lifecycle.h"

void freezer_send_verdict(struct supervisor *supervisor, int verdict)
{
    struct freezer *freezer = &supervisor->freezer;
    const bool holds = freezer->state == FREEZER_FREEZING || freezer->next_reason;

    freezer->held_verdict = holds ? verdict : -1;
    if (!holds)
        init_channel_send(supervisor, WIRE_VERDICT, (uint32_t)verdict, -1);
}

static void on_frozen(void *context, const struct error *failure)
{
    struct supervisor *supervisor = context;
    struct freezer *freezer = &supervisor->freezer;

    if (supervisor->state >= SESSION_ENDING)
        return;
    if (failure) {
        AUTO_FREE char *reason =
            xasprintf("%s, and the engine cannot pause it (%s)", freezer->reason, failure->text);
        lifecycle_stop(supervisor, STATUS_STOPPED, reason);
        features_notify(supervisor->features, "the sandbox could not be paused, so it was stopped");
        return;
    }
    freezer->state = FREEZER_FROZEN;
    cJSON *event = record_new("session", "pause");
    json_set_text(event, "reason", freezer->reason);
    lifecycle_record(supervisor, event);
    features_paused(supervisor->features);
    if (freezer->held_verdict >= 0)
        freezer_send_verdict(supervisor, freezer->held_verdict);
}

void freezer_pause(struct supervisor *supervisor, const char *reason)
{
    struct freezer *freezer = &supervisor->freezer;

    if (!supervisor->init)
        return;
    switch (freezer->state) {
    case FREEZER_THAWED:
        freezer->state = FREEZER_FREEZING;
        alloc_replace(&freezer->reason, reason);
        container_act_async(supervisor->launch->engine, supervisor->container.id, "pause",
                            on_frozen, supervisor);
        break;
    case FREEZER_FREEZING:
        break;
    case FREEZER_FROZEN:
        features_paused(supervisor->features);
        break;
    case FREEZER_THAWING:
        /* The sandbox runs before the engine has told us so. */
        if (!freezer->next_reason)
            freezer->next_reason = xstrdup(reason);
        break;
    }
}

bool freezer_is_paused(const struct supervisor *supervisor)
{
    return supervisor->freezer.state != FREEZER_THAWED;
}

static void on_thawed(void *context, const struct error *failure)
{
    struct supervisor *supervisor = context;
    struct freezer *freezer = &supervisor->freezer;
    AUTO_FREE char *next_reason = TAKE(freezer->next_reason);

    if (supervisor->state >= SESSION_ENDING)
        return;
    if (failure) {
        freezer->thaw_failure = *failure;
        freezer->state = FREEZER_FROZEN;
        /* It may have thawed all the same, and then what asked for a pause would go ahead. */
        if (next_reason)
            lifecycle_stop(supervisor, STATUS_STOPPED, next_reason);
        return;
    }
    freezer->state = FREEZER_THAWED;
    free(TAKE(freezer->reason));
    lifecycle_record(supervisor, record_new("session", "resume"));
    if (next_reason)
        freezer_pause(supervisor, next_reason);
}

int freezer_resume(struct supervisor *supervisor, struct control_call *call, struct error *error)
{
    struct freezer *freezer = &supervisor->freezer;
    const bool asked = json_flag(call->reply, "resumed");

    if (supervisor->state >= SESSION_ENDING)
        return asked || freezer->state == FREEZER_THAWED
                   ? 0
                   : error_set(error, "the session is ending");
    if (freezer->state == FREEZER_THAWING || (freezer->state == FREEZER_FREEZING && !asked))
        return CONTROL_PENDING;
    if (asked && *freezer->thaw_failure.text)
        return error_set(error, "the engine cannot resume the sandbox: %s",
                         freezer->thaw_failure.text);
    /* One `resume` thaws once: a pause that has come since is another matter. */
    if (asked)
        return 0;
    json_set_flag(call->reply, "resumed", freezer->state == FREEZER_FROZEN);
    if (freezer->state == FREEZER_THAWED)
        return 0;
    freezer->state = FREEZER_THAWING;
    freezer->thaw_failure = (struct error){0};
    container_act_async(supervisor->launch->engine, supervisor->container.id, "unpause", on_thawed,
                        supervisor);
    return CONTROL_PENDING;
}
