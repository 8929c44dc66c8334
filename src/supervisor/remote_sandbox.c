#include "supervisor/remote_sandbox.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/loop.h"
#include "base/say.h"
#include "engine/driver.h"
#include "protocol/init.h"
#include "remote/docker.h"
#include "remote/stdio_bridge.h"
#include "supervisor/lifecycle.h"

enum {
    PROGRESS_AFTER_MS = 2000,
    PROGRESS_EVERY_MS = 10000,
    /* For each call that clears up after a wait was given up. The next run sees to the rest. */
    CLEARING_UP_TIMEOUT_S = 3,
};

struct remote_sandbox {
    bool (*wait)(struct supervisor *supervisor);
    struct stdio_bridge *bridge; /* NULL if nobody attaches */
    int pidfd;                   /* open from init's word until its end */
    struct event *init_exit;
    struct event *progress;
    uint64_t ticket;
    void (*when_ready)(struct supervisor *supervisor);
};

static void on_link(void *context, const char *loss)
{
    struct supervisor *supervisor = context;
    struct session *session = &supervisor->session;
    cJSON *event = record_new("session", loss ? "link-down" : "link-up");

    json_set_text(event, "reason", loss);
    lifecycle_record(supervisor, event);
    if (loss)
        session_notify(
            session, "the link to the engine is down; the sandbox %s, and waits for up to %s",
            session->config->monitor.run_ahead ? "starts only the few commands that may run ahead"
                                               : "starts nothing new",
            units_duration(session->config->engine.link_timeout).text);
    else
        session_notify(session, "the link to the engine is back");
    if (!loss && !session->spec.detached && !supervisor->remote->bridge &&
        supervisor->state > SESSION_PREPARING)
        session_notify(session, "the command's input and output may have been cut with it; "
                                "`docker attach` and `docker logs` still reach them");
}

static void on_redial_failure(void *context, const char *reason)
{
    struct supervisor *supervisor = context;

    session_notify(&supervisor->session, "the link to the engine is still down: %s", reason);
}

/* Without the stream nothing more can be learned, and init ends when the sidecar does. */
static void on_failure(void *context, const char *reason)
{
    struct supervisor *supervisor = context;
    struct remote_sandbox *sandbox = supervisor->remote;

    loop_forget(&sandbox->init_exit);
    fd_close(&sandbox->pidfd);
    /* Only the engine can end what is frozen, and the sidecar has no way to ask it. */
    if (supervisor->freezer.state == FREEZER_FROZEN &&
        remote_is_cut_off(supervisor->session.remote))
        session_notify(&supervisor->session,
                       "the paused sandbox stays on the engine until your next run there; "
                       "`docker rm --force %.12s` removes it sooner",
                       supervisor->container.id);
    lifecycle_stop(supervisor, STATUS_ERROR, reason);
    event_active(supervisor->remote_end, 0, 0);
}

static void on_news(void *context)
{
    struct supervisor *supervisor = context;
    struct remote_sandbox *sandbox = supervisor->remote;
    void (*then)(struct supervisor * supervisor) = sandbox->when_ready;

    if (!then || !remote_has_flushed(supervisor->session.remote, sandbox->ticket))
        return;
    sandbox->when_ready = NULL;
    if (supervisor->state < SESSION_ENDING)
        then(supervisor);
}

static bool wait_once(void *context)
{
    struct supervisor *supervisor = context;
    const bool goes_on = supervisor->remote->wait(supervisor);

    /* The user may have lost patience because the link has dropped without a word. */
    if (!goes_on && supervisor->launch->engine)
        supervisor->launch->engine->timeout_s = CLEARING_UP_TIMEOUT_S;
    return goes_on;
}

/*
 * The pidfd has a channel of its own, and may overtake init's last messages. So the end has come
 * only when we have hung up too. An init that has not sent its pidfd has started nothing.
 */
static void on_possible_end(evutil_socket_t fd, short what, void *context)
{
    struct supervisor *supervisor = context;
    const struct remote_sandbox *sandbox = supervisor->remote;
    struct container *container = &supervisor->container;

    (void)fd, (void)what;
    if (supervisor->state != SESSION_ENDING || sandbox->pidfd >= 0)
        return;
    if (sandbox->bridge)
        stdio_bridge_seal(sandbox->bridge);
    if (container->state == CONTAINER_PRESENT)
        container->state = CONTAINER_EXITED;
    if (container->exit_status < 0 && supervisor->end.cause == END_UNEXPLAINED)
        container->exit_status = STATUS_SIGNALLED + SIGKILL;
    lifecycle_advance(supervisor, SESSION_EXITED);
}

static void on_init_exit(evutil_socket_t fd, short what, void *context)
{
    struct supervisor *supervisor = context;

    loop_forget(&supervisor->remote->init_exit);
    fd_close(&supervisor->remote->pidfd);
    on_possible_end(fd, what, context);
}

static void on_progress(evutil_socket_t fd, short what, void *context)
{
    const struct supervisor *supervisor = context;
    const int64_t left = remote_bytes_left(supervisor->session.remote);

    (void)fd, (void)what;
    if (left > 0 && supervisor->state == SESSION_PREPARING)
        say("sending files to the engine: %s to go", units_size(left).text);
    else if (left > 0)
        say("fetching files from the engine: %s to go; Ctrl-C leaves them there",
            units_size(left).text);
    loop_arm(supervisor->remote->progress, PROGRESS_EVERY_MS);
}

int remote_sandbox_open(struct supervisor *supervisor, bool (*wait)(struct supervisor *supervisor),
                        struct error *error)
{
    const struct launch *launch = supervisor->launch;
    struct session *session = &supervisor->session;

    if (!launch->facts.elsewhere)
        return 0;
    void *driver_state = TAKE(supervisor->driver_state);
    if (!launch->driver) {
        launch->engine->interruptible = true;
        driver_state = remote_docker_new(launch->engine, launch->facts.architecture);
    }
    const struct remote_options options = {
        .loop = session->loop,
        .driver = launch->driver ? launch->driver : &remote_driver_docker,
        .driver_state = driver_state,
        .session_folder = session->folder,
        .owner = session->owner,
        .link_timeout_s = session->config->engine.link_timeout,
        .handlers = {on_link, on_failure, on_news, wait_once, supervisor, on_redial_failure},
    };
    session->remote = remote_new(&options, error);
    if (!session->remote)
        return -1;
    if (launch->saved)
        saved_sandbox_name_volume(launch->saved, session);
    supervisor->remote = xcalloc(1, sizeof *supervisor->remote);
    *supervisor->remote = (struct remote_sandbox){
        .wait = wait, .pidfd = -1, .progress = loop_timer(session->loop, on_progress, supervisor)};
    supervisor->remote_end = loop_timer(session->loop, on_possible_end, supervisor);
    return 0;
}

void remote_sandbox_free(struct supervisor *supervisor)
{
    struct remote_sandbox *sandbox = TAKE(supervisor->remote);

    if (!sandbox)
        return;
    remote_free(TAKE(supervisor->session.remote));
    loop_forget(&supervisor->remote_end);
    stdio_bridge_free(sandbox->bridge);
    loop_forget(&sandbox->init_exit);
    loop_forget(&sandbox->progress);
    fd_close(&sandbox->pidfd);
    free(sandbox);
}

/* A driver that waits long gives up when a signal is pending, and leaves that to the loop. */
static int take_interruption(struct supervisor *supervisor, const struct error *error)
{
    if (error->code == EINTR)
        wait_once(supervisor);
    return -1;
}

static void note_terms(struct session *session)
{
    const struct remote_terms *terms = remote_terms(session->remote);

    if (terms->place)
        session_note(session, "runs in", "%s", terms->place);
    STRV_FOREACH(lack, &terms->lacks)
        session_note(session, "lacks", "%s", lack);
}

/* The sign-in goes to the session's volume, which only Docker's options put in memory. */
static void note_sign_in_on_disk(struct session *session, const struct engine *engine)
{
    if (!(engine && engine->driver->takes_volume_options) && session->sign_in_folder &&
        session->config->engine.send_sign_in)
        session_note(session, "warning",
                     "%s does not keep the session's files in memory, so your sign-in lies on its "
                     "disk until the session ends",
                     engine ? engine->driver->name : "the pod's node");
}

bool remote_sandbox_makes_streams(const struct supervisor *supervisor)
{
    return supervisor->remote && !supervisor->session.spec.detached && !supervisor->launch->saved;
}

/* Starts the sidecar. The files' progress is shown until the caller has waited for them. */
static int begin_sending(struct supervisor *supervisor, const struct spec *spec,
                         struct error *error)
{
    struct session *session = &supervisor->session;

    if (remote_open(session->remote, spec, error) < 0)
        return take_interruption(supervisor, error);
    note_terms(session);
    note_sign_in_on_disk(session, supervisor->launch->engine);
    loop_arm(supervisor->remote->progress, PROGRESS_AFTER_MS);
    return 0;
}

int remote_sandbox_resume(struct supervisor *supervisor, struct error *error)
{
    AUTO_FREE char *image =
        xstrdup(json_text_or(supervisor->launch->saved->container, "Image", ""));
    struct spec spec = supervisor->session.spec; /* which owns nothing */

    /* By its id, since the name may stand for another by now, or for none. */
    spec.image = image;
    if (begin_sending(supervisor, &spec, error) < 0)
        return -1;
    const int result = remote_await_flush(supervisor->session.remote, error);
    event_del(supervisor->remote->progress);
    return result;
}

char *remote_sandbox_create(struct supervisor *supervisor, struct strv *warnings,
                            struct error *error)
{
    struct spec spec = supervisor->session.spec; /* which owns nothing */

    /* So `docker logs` says that there are none, and does not show an empty one. */
    if (remote_sandbox_makes_streams(supervisor))
        spec.tty = spec.open_stdin = spec.engine_logs = false;
    if (begin_sending(supervisor, &spec, error) < 0)
        return NULL;
    char *id = remote_create(supervisor->session.remote, &spec, warnings, error);
    event_del(supervisor->remote->progress);
    if (!id)
        take_interruption(supervisor, error);
    return id;
}

int remote_sandbox_start(struct supervisor *supervisor, struct error *error)
{
    if (remote_start(supervisor->session.remote, supervisor->container.id, error) < 0)
        return take_interruption(supervisor, error);
    return 0;
}

int remote_sandbox_attach(struct supervisor *supervisor, struct error *error)
{
    const struct session *session = &supervisor->session;
    int socket = -1;

    supervisor->remote->bridge = stdio_bridge_new(session->loop, session->spec.tty,
                                                  session->spec.open_stdin, &socket, error);
    return socket;
}

uint32_t remote_sandbox_setup_flags(const struct supervisor *supervisor)
{
    if (!supervisor->remote)
        return 0;
    if (!supervisor->remote->bridge)
        return SETUP_REMOTE;
    return SETUP_REMOTE | (supervisor->session.spec.tty ? SETUP_OWN_TERMINAL : SETUP_OWN_PIPES);
}

bool remote_sandbox_take_stream(struct supervisor *supervisor, int fd)
{
    if (supervisor->remote && supervisor->remote->bridge)
        return stdio_bridge_take(supervisor->remote->bridge, fd);
    fd_close(&fd);
    return false;
}

bool remote_sandbox_take_pidfd(struct supervisor *supervisor, int fd)
{
    struct remote_sandbox *sandbox = supervisor->remote;

    if (!sandbox || sandbox->pidfd >= 0 || fd < 0) {
        fd_close(&fd);
        return false;
    }
    sandbox->pidfd = fd;
    sandbox->init_exit =
        loop_watch(supervisor->session.loop, fd, EV_READ, on_init_exit, supervisor);
    return true;
}

void remote_sandbox_when_ready(struct supervisor *supervisor,
                               void (*then)(struct supervisor *supervisor))
{
    if (!supervisor->remote) {
        then(supervisor);
        return;
    }
    supervisor->remote->ticket = remote_flush(supervisor->session.remote);
    supervisor->remote->when_ready = then;
}

void remote_sandbox_fetch(struct supervisor *supervisor)
{
    struct error error;

    if (!supervisor->remote)
        return;
    loop_arm(supervisor->remote->progress, PROGRESS_AFTER_MS);
    /* The command's own status would tell a script that its work has arrived. */
    if (remote_fetch(supervisor->session.remote, &error) < 0)
        lifecycle_stop(supervisor, STATUS_ERROR, error.text);
    event_del(supervisor->remote->progress);
}
