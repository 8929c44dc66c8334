#include "supervisor/shutdown.h"

#include "base/clock.h"
#include "base/say.h"
#include "engine/container.h"
#include "engine/driver.h"
#include "engine/volume.h"
#include "remote/remote.h"
#include "supervisor/container_files.h"
#include "supervisor/features.h"
#include "supervisor/lifecycle.h"
#include "supervisor/port_forward.h"
#include "supervisor/registry.h"
#include "supervisor/relay.h"
#include "terminal/console.h"
#include "terminal/streams.h"
#include "terminal/takeover.h"
#include "terminal/terminal.h"

static void give_terminal_back(struct supervisor *supervisor, struct event_loop *loop)
{
    if (supervisor->relay) {
        relay_end_output(supervisor->relay, event_loop_has_given_up(loop));
        return;
    }
    streams_free(TAKE(supervisor->streams));
    if (terminal_is_raw() && terminal_is_present() && streams_have_disturbed_terminal())
        takeover_for_shell(-1);
    terminal_restore();
}

static void end_container(struct supervisor *supervisor)
{
    struct container *container = &supervisor->container;
    struct engine *engine = supervisor->launch->engine;
    const bool started = lifecycle_has_started(supervisor);
    const bool exited = container->state == CONTAINER_EXITED;
    struct error ignored;
    int result = 0;

    if (container->state == CONTAINER_ABSENT)
        return;
    if (saved_sandbox_has_container(supervisor->launch->saved) && !started) {
        /* It holds the user's data, and most likely never ran. If it does, we have hung up. */
        container_act(engine, container->id, "kill", &ignored);
    } else if (started && supervisor->session.spec.keep) {
        result = exited ? 0 : container_act(engine, container->id, "kill", &ignored);
    } else if (!started || !exited) {
        result = container_remove(engine, container->id, &ignored);
    } else if (!engine->driver->waits_for_removal) {
        /* It may still be there, and its name must be free when we return. */
        container_remove(engine, container->id, &ignored);
    }
    if (result == 0)
        container->state = CONTAINER_ABSENT;
}

/* One that was there before holds the user's data, and `docker create` has just handed one over. */
static bool container_stays(const struct supervisor *supervisor)
{
    const struct container *container = &supervisor->container;

    if (lifecycle_has_started(supervisor))
        return supervisor->session.spec.keep;
    return saved_sandbox_has_container(supervisor->launch->saved) ||
           (container->id && container->state == CONTAINER_ABSENT);
}

static int close_remote(const struct supervisor *supervisor, struct error *error)
{
    const struct launch *launch = supervisor->launch;
    const char *id = supervisor->container.id;
    const bool stays = container_stays(supervisor);

    if (remote_close(supervisor->session.remote, stays ? NULL : id, error) < 0)
        return -1;
    /* This returns once the engine has its status, which may be later than we have. */
    if (stays && id && !launch->only_creates)
        container_stop(launch->engine, id, "0", NULL, error);
    if (!stays && launch->saved)
        volume_remove(launch->engine, launch->saved->session_volume, error);
    return 0;
}

/* What is out of reach ends by itself, and the next run's sweep sees to the rest. */
static void end_remote_containers(struct supervisor *supervisor)
{
    struct error ignored;
    const bool closed =
        !remote_is_cut_off(supervisor->session.remote) && close_remote(supervisor, &ignored) == 0;

    supervisor->container.state = closed ? CONTAINER_ABSENT : CONTAINER_LOST;
}

void shutdown_close_features(struct supervisor *supervisor)
{
    if (supervisor->state == SESSION_CLOSED)
        return;
    lifecycle_take_last_reports(supervisor);
    lifecycle_advance(supervisor, SESSION_CLOSED);
    if (supervisor->session.remote)
        remote_stop_mirrors(supervisor->session.remote);
    control_free(TAKE(supervisor->control));
    port_forward_free(TAKE(supervisor->ports));
    features_close(supervisor->features);
    container_files_remove(&supervisor->session);
}

/* `reason` is left NULL if the command ended by itself. */
static int final_status(struct supervisor *supervisor, const char **reason)
{
    const int reported = supervisor->container.exit_status;

    /* Whatever the command made of the signal, here or in a wind-down, it was cut short. */
    if (supervisor->end.cause == END_DISMISSED && supervisor->session.project)
        lifecycle_blame_engine(supervisor);
    *reason = supervisor->end.reason;
    if (supervisor->end.cause >= END_WOUND_DOWN)
        return supervisor->end.status;
    if (supervisor->end.cause == END_UNEXPLAINED && supervisor->session.project)
        *reason = "its init was killed, by the engine or for lack of memory";
    return reported < 0 ? STATUS_ERROR : reported;
}

static void seal(const struct supervisor *supervisor, int status, const char *reason,
                 struct session_result *result)
{
    const bool started = lifecycle_has_started(supervisor);
    AUTO_JSON cJSON *event = record_new("session", "end");
    struct error error;

    json_set_integer(event, "status", started ? status : STATUS_ERROR);
    json_set_text(event, "reason", reason);
    json_set_integer(event, "duration_ms", clock_ms() - supervisor->started_ms);
    const bool sealed = features_seal(supervisor->features, event, result, &error) == 0;

    /* From the event, where it has been redacted. */
    if (reason && started)
        say("the sandbox was stopped: %s", json_text(event, "reason"));
    if (!sealed)
        say("%s", error.text);
}

int shutdown_session(struct supervisor *supervisor, struct event_loop *loop)
{
    const char *reason;

    lifecycle_hang_up(supervisor);
    give_terminal_back(supervisor, loop);
    if (!supervisor->remote)
        end_container(supervisor);
    console_release();
    shutdown_close_features(supervisor);
    /* Only now, as the features may have containers of their own at the sidecar's other end. */
    if (supervisor->remote)
        end_remote_containers(supervisor);

    const int status = final_status(supervisor, &reason);
    const bool alerted = supervisor->worst_alert >= LEVEL_ALERT;
    struct session_result result = {.logged = lifecycle_has_started(supervisor) || alerted};
    result.summarized = result.logged && (alerted || !supervisor->launch->quiet);
    if (result.logged)
        seal(supervisor, status, reason, &result);
    features_finish(TAKE(supervisor->features), &result);
    buf_free(&result.alert_counts);
    registry_release(&supervisor->session, &supervisor->folder_lock,
                     supervisor->container.state == CONTAINER_ABSENT);
    if (supervisor->launch->saved)
        saved_sandbox_release(supervisor->launch->saved);
    return status;
}
