#include "services/instance.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/status.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/driver.h"
#include "remote/remote.h"
#include "services/attachment.h"
#include "session/disk_meter.h"

enum {
    /* For each turn of the loop, which a flood of short lines must not hold up. */
    CHUNK_SIZE = 4096,
    /* After this long at a service's output, the loop leaves it unread for a multiple of that. */
    BUSY_US = 2000,
    REST_FACTOR = 4,
    REST_MAX_MS = 250,
    WATCHED_MAX = 16384,
    LINGER_MS = 1000,
};

static void advance(struct service_instance *instance, enum instance_state state)
{
    if (state <= instance->state)
        return;
    instance->state = state;
    if (state >= INSTANCE_READY)
        loop_forget(&instance->overdue);
    if (instance->on_change)
        instance->on_change(instance->context, instance);
}

static void tell_disk_meter(const struct service_instance *instance)
{
    const struct disk_meter *meter = instance->session->disk_meter;

    if (meter && meter->on_answer)
        meter->on_answer(meter->context);
}

/* Takes `failure`. */
static void end(struct service_instance *instance, char *failure)
{
    AUTO_FREE char *words = failure;

    if (instance->state == INSTANCE_ENDED)
        return;
    instance->failure = TAKE(words);
    output_remark(&instance->output, instance->failure);
    advance(instance, INSTANCE_ENDED);
    tell_disk_meter(instance);
}

static bool has_open_streams(const struct service_instance *instance)
{
    return instance->output_ready || instance->keeper_output_ready || instance->watch_ready;
}

/* A keeper that has not told its status was killed, unless the sidecar has gone. */
static int status_of(const struct service_instance *instance)
{
    if (!instance->link)
        return container_status(buf_text(&instance->watched));
    return instance->link->status < 0 ? STATUS_SIGNALLED + SIGKILL : instance->link->status;
}

/* Once its streams have ended, for its last lines, and the engine has said why none began. */
static void conclude(struct service_instance *instance)
{
    const int64_t memory = instance->plan->spec.memory;

    if (has_open_streams(instance) || instance->state == INSTANCE_CREATED)
        return;
    instance->status = status_of(instance);
    instance->gone = !instance->link && instance->status >= 0;
    if (instance->status < 0)
        end(instance, xstrdup("was lost by the engine"));
    else if (instance->status == STATUS_SIGNALLED + SIGKILL && memory)
        end(instance,
            xasprintf("was killed, perhaps at its %s of memory", units_size(memory).text));
    else
        end(instance, xasprintf("exited with status %d", instance->status));
}

static void on_killed(void *context, const struct error *failure)
{
    struct service_instance *instance = context;

    if (!instance->on_change || instance->state == INSTANCE_ENDED)
        return;
    if (failure)
        loop_arm(instance->lingering, LINGER_MS);
    else
        end(instance, xstrdup("was restarted from outside, which ends it"));
}

/* After `docker restart` it has a new keeper, which would wait for its first byte for ever. */
static void on_lingering(evutil_socket_t fd, short what, void *context)
{
    struct service_instance *instance = context;

    (void)fd, (void)what;
    if (instance->state != INSTANCE_ENDED)
        container_act_async(session_engine(instance->session), instance->id, "kill", on_killed,
                            instance);
}

static void on_rested(evutil_socket_t fd, short what, void *context)
{
    const struct service_instance *instance = context;

    (void)fd, (void)what;
    if (instance->output_ready)
        event_add(instance->output_ready, NULL);
}

/* Our time is under none of the session's limits, so a service that floods is made to wait. */
static void pace(struct service_instance *instance, int64_t began_us)
{
    instance->busy_us += clock_us() - began_us;
    if (instance->busy_us < BUSY_US || !instance->output_ready)
        return;
    event_del(instance->output_ready);
    loop_arm(instance->resting, MIN(REST_FACTOR * instance->busy_us / 1000, REST_MAX_MS));
    instance->busy_us = 0;
}

static void on_output(evutil_socket_t fd, short what, void *context)
{
    struct service_instance *instance = context;
    const int64_t began_us = clock_us();
    char chunk[CHUNK_SIZE];
    const ssize_t got = read(fd, chunk, sizeof chunk);
    const bool was_measuring = instance->output.measuring;
    const bool is_keepers = instance->link && fd == instance->link->streams[STDERR_FILENO];

    (void)what;
    if (got > 0) {
        if (instance->link)
            output_take(&instance->output, is_keepers ? STREAM_KEEPER : STREAM_SERVICE, chunk,
                        (size_t)got);
        else
            output_feed(&instance->output, chunk, (size_t)got);
        pace(instance, began_us);
        if (instance->output.ready && !instance->plan->service->job)
            advance(instance, INSTANCE_READY);
        if (was_measuring && !instance->output.measuring)
            tell_disk_meter(instance);
    } else if (got == 0 || errno != EAGAIN) {
        loop_forget(is_keepers ? &instance->keeper_output_ready : &instance->output_ready);
        if (!instance->output_ready && !instance->keeper_output_ready)
            output_flush(&instance->output);
        if (instance->on_change && !instance->link) {
            instance->lingering = loop_timer(instance->session->loop, on_lingering, instance);
            loop_arm(instance->lingering, LINGER_MS);
        }
        conclude(instance);
    }
}

static struct event *watch_stream(struct service_instance *instance, int fd,
                                  event_callback_fn on_readable)
{
    return loop_watch(instance->session->loop, fd, EV_READ | EV_PERSIST, on_readable, instance);
}

/* These two return whether more may come. */
static bool read_link(struct service_instance *instance)
{
    const struct keeper_link *link = instance->link;
    const bool is_open = keeper_link_read(instance->link);

    if (instance->state != INSTANCE_CREATED)
        return is_open;
    if (link->count == KEEPER_STREAM_COUNT) {
        instance->output_ready = watch_stream(instance, link->streams[STDOUT_FILENO], on_output);
        instance->keeper_output_ready =
            watch_stream(instance, link->streams[STDERR_FILENO], on_output);
        advance(instance, INSTANCE_WAITING);
    } else if (!is_open) {
        end(instance, xstrdup("ended before its keeper could be reached"));
    }
    return is_open;
}

static bool read_watch(struct service_instance *instance)
{
    const ssize_t got = fd_read_some(instance->watch, &instance->watched);

    return got > 0 || (got < 0 && errno == EAGAIN);
}

static int keepers_input(const struct service_instance *instance)
{
    if (!instance->link)
        return instance->stream;
    return instance->link->count > 0 ? instance->link->streams[STDIN_FILENO] : -1;
}

static void on_watch(evutil_socket_t fd, short what, void *context)
{
    struct service_instance *instance = context;

    (void)fd, (void)what;
    if (instance->link ? read_link(instance) : read_watch(instance))
        return;
    loop_forget(&instance->watch_ready);
    conclude(instance);
}

int instance_create(struct service_instance *instance, const struct strv *secrets,
                    struct error *error)
{
    struct session *session = instance->session;
    struct engine *engine = session_engine(session);
    struct spec *spec = &instance->plan->spec;
    AUTO_STRV struct strv warnings = {0};

    instance->stream = instance->watch = instance->status = -1;
    instance->watched.max = WATCHED_MAX;
    instance->resting = loop_timer(session->loop, on_rested, instance);
    instance->state = INSTANCE_CREATED;
    if (output_open(&instance->output, session, instance->plan->service->name, secrets, error) < 0)
        return -1;
    alloc_replace(&spec->network_of, session_container(session));
    if (session->remote)
        instance->link = keeper_link_new(session, spec);
    instance->id = session->remote ? remote_create(session->remote, spec, &warnings, error)
                                   : container_create(engine, spec, &warnings, error);
    return instance->id ? 0 : -1;
}

static void on_started(void *context, const struct error *failure)
{
    struct service_instance *instance = context;
    struct error error;

    if (!instance->on_change)
        return;
    if (!failure && instance->link &&
        keeper_link_connect(instance->link, instance->session->remote, &error) < 0)
        failure = &error;
    if (failure)
        end(instance, xasprintf("cannot be started: %s", failure->text));
    else if (instance->link)
        instance->watch_ready = watch_stream(instance, instance->link->channel.fd, on_watch);
    else
        advance(instance, INSTANCE_WAITING);
    conclude(instance);
}

static void start_container(struct service_instance *instance)
{
    container_act_async(session_engine(instance->session), instance->id, "start", on_started,
                        instance);
}

static void forget_attachment(struct service_instance *instance)
{
    loop_forget(&instance->attached);
    attachment_release(TAKE(instance->attachment));
}

static void on_attached(evutil_socket_t fd, short what, void *context)
{
    struct service_instance *instance = context;
    struct error error;
    const int taken =
        attachment_take(instance->attachment, &instance->stream, &instance->watch, &error);

    (void)fd, (void)what;
    forget_attachment(instance);
    if (taken < 0) {
        on_started(instance, &error);
        return;
    }
    instance->output_ready = watch_stream(instance, instance->stream, on_output);
    instance->watch_ready = watch_stream(instance, instance->watch, on_watch);
    start_container(instance);
}

/* It attaches first, so that neither the first output nor the exit status can be missed. */
void instance_start(struct service_instance *instance)
{
    struct error error;

    if (!instance->on_change)
        return;
    if (instance->link) {
        start_container(instance);
        return;
    }
    instance->attachment =
        attachment_start(session_engine(instance->session), instance->id, &error);
    if (instance->attachment)
        instance->attached =
            watch_stream(instance, attachment_descriptor(instance->attachment), on_attached);
    else
        on_started(instance, &error);
}

static int64_t timeout_of(const struct service_instance *instance)
{
    const int64_t timeout = instance->plan->service->timeout;

    return timeout ? timeout : SERVICE_TIMEOUT_S;
}

static void on_overdue(evutil_socket_t fd, short what, void *context)
{
    struct service_instance *instance = context;
    const struct service_plan *plan = instance->plan;
    AUTO_FREE char *ports = strv_abridge(&plan->ports, 4);
    AUTO_STRV struct strv awaited = {0};

    (void)fd, (void)what;
    if (plan->service->job)
        strv_add(&awaited, "finish");
    else if (*ports)
        strv_printf(&awaited, "answer on port %s", ports);
    if (plan->healthcheck.count > 0)
        strv_add(&awaited, "pass its health check");
    AUTO_FREE char *words = strv_join(&awaited, " and ");
    output_flush(&instance->output);
    end(instance, xasprintf("did not %s within %s (its `timeout`)", *words ? words : "start",
                            units_duration(timeout_of(instance)).text));
}

void instance_release(struct service_instance *instance)
{
    instance->state = INSTANCE_STARTING;
    instance->overdue = loop_timer(instance->session->loop, on_overdue, instance);
    loop_arm(instance->overdue, timeout_of(instance) * 1000);
    send(keepers_input(instance), "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void instance_measure(struct service_instance *instance)
{
    if (instance->state != INSTANCE_READY || instance->output.measuring)
        return;
    instance->output.measuring = true;
    send(keepers_input(instance), "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool instance_is_measuring(const struct service_instance *instance)
{
    return instance->output.measuring && instance->state == INSTANCE_READY &&
           !instance->freeze_wanted;
}

static void on_freezer_answer(void *context, const struct error *failure)
{
    struct service_instance *instance = context;
    const bool pausing = !instance->frozen;

    instance->asking = false;
    /* The engine refuses so if the container has just ended. */
    if (!instance->on_change || (failure && (failure->code == EEXIST || failure->code == ENOENT)))
        return;
    if (failure) {
        session_stop(instance->session, pausing ? STATUS_STOPPED : STATUS_ERROR,
                     "the engine cannot %s the service %s (%s)", pausing ? "pause" : "resume",
                     instance->plan->service->name, failure->text);
        return;
    }
    instance->frozen = pausing;
    instance_freeze(instance, instance->freeze_wanted);
}

/* One call at a time, or an unpause could overtake the pause. */
void instance_freeze(struct service_instance *instance, bool frozen)
{
    instance->freeze_wanted = frozen;
    if (instance->state != INSTANCE_READY || instance->asking || instance->frozen == frozen)
        return;
    instance->asking = true;
    container_act_async(session_engine(instance->session), instance->id,
                        frozen ? "pause" : "unpause", on_freezer_answer, instance);
}

void instance_dismiss(struct service_instance *instance)
{
    instance->on_change = NULL;
    forget_attachment(instance);
    loop_forget(&instance->overdue);
    loop_forget(&instance->lingering);
    if (instance->state > INSTANCE_CREATED)
        shutdown(keepers_input(instance), SHUT_WR);
}

static struct pollfd poll_for(const struct event *ready)
{
    return (struct pollfd){.fd = ready ? event_get_fd(ready) : -1, .events = POLLIN};
}

static void await_end(struct service_instance *instance, int64_t deadline)
{
    for (int64_t left; has_open_streams(instance) && (left = deadline - clock_ms()) > 0;) {
        struct pollfd streams[] = {poll_for(instance->output_ready),
                                   poll_for(instance->keeper_output_ready),
                                   poll_for(instance->watch_ready)};

        poll(streams, ARRAY_SIZE(streams), (int)left);
        for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
            if (streams[i].revents)
                (i + 1 < ARRAY_SIZE(streams) ? on_output : on_watch)(streams[i].fd, EV_READ,
                                                                     instance);
        }
    }
}

static void end_container(struct service_instance *instance, int64_t deadline)
{
    struct engine *engine = session_engine(instance->session);
    struct error ignored;

    if (instance->frozen || instance->asking)
        container_act(engine, instance->id, "unpause", &ignored);
    if (instance->state > INSTANCE_CREATED)
        await_end(instance, deadline);
    /* If only the sidecar or the engine's streams have gone, it is still writing out its data. */
    if ((instance->link ? instance->link->status < 0 : !instance->gone) && deadline > clock_ms())
        container_stop(engine, instance->id, NULL, NULL, &ignored);
    if (!instance->gone || !engine->driver->waits_for_removal)
        container_remove(engine, instance->id, &ignored);
}

void instance_remove(struct service_instance *instance, int64_t deadline)
{
    if (instance->state == INSTANCE_ABSENT)
        return;
    /* One that is out of reach ends with the sidecar. */
    if (instance->id && !(instance->link && remote_is_cut_off(instance->session->remote)))
        end_container(instance, deadline);
    loop_forget(&instance->output_ready);
    loop_forget(&instance->keeper_output_ready);
    loop_forget(&instance->watch_ready);
    loop_forget(&instance->resting);
    keeper_link_free(TAKE(instance->link));
    fd_close(&instance->stream);
    fd_close(&instance->watch);
    buf_free(&instance->watched);
    output_close(&instance->output);
    free(TAKE(instance->id));
    free(TAKE(instance->failure));
}
