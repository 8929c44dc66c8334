#include "supervisor/features.h"

#include <fcntl.h>
#include <stdlib.h>

#include "audit/feature.h"
#include "gateway/feature.h"
#include "monitor/feature.h"
#include "paste/feature.h"
#include "push/feature.h"
#include "resources/feature.h"
#include "services/feature.h"
#include "session/authorization.h"
#include "signing/feature.h"
#include "tools/feature.h"
#include "workspace/feature.h"

/*
 * The journal and the monitor come first, so that they see the others' first and last events. The
 * workspace decides which remotes count, which the push gate and the gateway then go by. The push
 * gate outlives the gateway, which ends its requests. The services take their seed files from the
 * workspace.
 */
static const struct feature *const in_order[] = {
    &audit_feature,     &monitor_feature, &workspace_feature, &push_feature,     &gateway_feature,
    &resources_feature, &signing_feature, &tools_feature,     &services_feature, &paste_feature,
};

struct instance {
    const struct feature *steps;
    void *state;
};

struct features {
    struct instance opened[ARRAY_SIZE(in_order)];
    size_t count;
};

/* Declares `name` as each of `features` in turn that is open, and has this step. */
#define FOREACH_WITH(step, name)                                                                   \
    for (const struct instance *name = features->opened;                                           \
         name < features->opened + features->count; name++)                                        \
        if (name->steps->step)

struct features *features_new(void)
{
    return xcalloc(1, sizeof(struct features));
}

int features_open(struct features *features, struct session *session, struct error *error)
{
    while (features->count < ARRAY_SIZE(in_order)) {
        const struct feature *steps = in_order[features->count];
        void *state = xcalloc(1, steps->state_size);
        features->opened[features->count++] = (struct instance){steps, state};
        if (steps->open(state, session, error) < 0)
            return -1;
    }
    return 0;
}

int features_created(const struct features *features, struct error *error)
{
    FOREACH_WITH(created, each) {
        if (each->steps->created(each->state, error) < 0)
            return -1;
    }
    return 0;
}

size_t features_starting(const struct features *features)
{
    size_t waits = 0;

    FOREACH_WITH(starting, each)
        waits += each->steps->starting(each->state);
    return waits;
}

int features_started(const struct features *features, struct error *error)
{
    FOREACH_WITH(started, each) {
        if (each->steps->started(each->state, error) < 0)
            return -1;
    }
    return 0;
}

void features_serve(const struct features *features, struct control *control)
{
    FOREACH_WITH(verbs, each)
        control_serve(control, each->steps->verbs, each->state);
}

void features_take_listener(const struct features *features, enum listener_kind kind, int fd)
{
    FOREACH_WITH(take_listener, each) {
        each->steps->take_listener(each->state, kind, fd);
        return;
    }
    fd_close(&fd);
}

void features_evaluate(const struct features *features, cJSON *event, cJSON *alerts)
{
    FOREACH_WITH(evaluate, each)
        each->steps->evaluate(each->state, event, alerts);
}

int features_append(const struct features *features, cJSON *event, struct error *error)
{
    FOREACH_WITH(append, each) {
        if (each->steps->append(each->state, event, error) < 0)
            return -1;
    }
    return 0;
}

void features_respond(const struct features *features, const cJSON *alert)
{
    FOREACH_WITH(respond, each)
        each->steps->respond(each->state, alert);
}

void features_add_secret(const struct features *features, const char *secret)
{
    FOREACH_WITH(add_secret, each)
        each->steps->add_secret(each->state, secret);
}

bool features_have_secret(const struct features *features, const char *text)
{
    bool found = false;

    FOREACH_WITH(has_secret, each)
        found |= each->steps->has_secret(each->state, text);
    return found;
}

void features_notify(const struct features *features, const char *line)
{
    FOREACH_WITH(notify, each)
        each->steps->notify(each->state, line);
}

void features_authorize(const struct features *features, struct authorization *authorization)
{
    FOREACH_WITH(authorize, each) {
        each->steps->authorize(each->state, authorization);
        return;
    }
    authorization->gateway->fail(authorization, 403, "nothing here can decide on this request");
}

void features_remote_tips(const struct features *features, const struct strv *tips)
{
    FOREACH_WITH(remote_tips, each)
        each->steps->remote_tips(each->state, tips);
}

void features_pushing(const struct features *features, const struct strv *tips)
{
    FOREACH_WITH(pushing, each)
        each->steps->pushing(each->state, tips);
}

void features_paused(const struct features *features)
{
    FOREACH_WITH(paused, each)
        each->steps->paused(each->state);
}

void features_resuming(const struct features *features)
{
    FOREACH_WITH(resuming, each)
        each->steps->resuming(each->state);
}

void features_stopping(const struct features *features)
{
    FOREACH_WITH(stopping, each)
        each->steps->stopping(each->state);
}

void features_drain(const struct features *features)
{
    FOREACH_WITH(drain, each)
        each->steps->drain(each->state);
}

bool features_are_drained(const struct features *features)
{
    bool drained = true;

    FOREACH_WITH(is_drained, each)
        drained &= each->steps->is_drained(each->state);
    return drained;
}

void features_cut_off(const struct features *features)
{
    FOREACH_WITH(cut_off, each)
        each->steps->cut_off(each->state);
}

void features_close(const struct features *features)
{
    for (size_t i = features->count; i-- > 0;) {
        const struct instance *each = &features->opened[i];
        if (each->steps->close)
            each->steps->close(each->state);
    }
}

int features_seal(const struct features *features, cJSON *event, struct session_result *result,
                  struct error *error)
{
    FOREACH_WITH(seal, each) {
        if (each->steps->seal(each->state, event, result, error) < 0)
            return -1;
    }
    return 0;
}

void features_finish(struct features *features, const struct session_result *result)
{
    FOREACH_WITH(finish, each)
        each->steps->finish(each->state, result);
    while (features->count > 0)
        free(features->opened[--features->count].state);
    free(features);
}
