/* The loop of a running session: signals, timers, and the two ends that it waits for. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/say.h"
#include "engine/container.h"
#include "supervisor/supervisor.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

enum {
    HANGUP_GRACE_MS = 3000,
    TIMEOUT_GRACE_MS = 3000,
    ENGINE_GRACE_MS = 10000,
    IMPATIENT_SIGNALS = 3, /* the third request to end is not passed on, but carried out */
};

static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH};

struct watch {
    struct session *session;
    struct event *events[ARRAY_SIZE(handled) + 6];
    size_t event_count;
    unsigned requests;
    bool init_dead;
    bool container_ended;
    bool output_ended;
    bool timed_out;
    bool killed;
};

static bool is_over(const struct watch *watch)
{
    return watch->container_ended && watch->output_ended;
}

static void finish_if_over(const struct watch *watch)
{
    if (is_over(watch))
        event_base_loopbreak(watch->session->loop);
}

static void on_init_exit(evutil_socket_t fd, short what, void *context)
{
    struct watch *watch = context;
    const struct spine *spine = watch->session->spine;

    (void)fd, (void)what;
    /* What it said last still counts. */
    while (spine->init && async_channel_pump(spine->init, 0))
        continue;
    session_hang_up(watch->session);
    watch->init_dead = true;
    event_base_loopbreak(watch->session->loop);
}

static void pass_size_on(const struct session *session)
{
    const struct winsize size = terminal_size();
    struct error ignored;

    if (session->spec.tty && !session->spec.detached)
        container_resize(session->spine->launch->engine, session->spine->container, size.ws_row,
                         size.ws_col, &ignored);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    struct watch *watch = context;
    const bool ends = signal == SIGINT || signal == SIGTERM;

    (void)what;
    if (signal == SIGWINCH)
        pass_size_on(watch->session);
    else if (watch->container_ended)
        event_base_loopbreak(watch->session->loop);
    else if (ends && ++watch->requests >= IMPATIENT_SIGNALS)
        session_stop(watch->session, STATUS_SIGNALLED + signal, "you insisted");
    else
        session_signal(watch->session, signal, signal == SIGHUP ? HANGUP_GRACE_MS : 0);
}

static void on_container_news(evutil_socket_t fd, short what, void *context)
{
    struct watch *watch = context;
    struct spine *spine = watch->session->spine;
    char chunk[1024];
    const ssize_t got = read(fd, chunk, sizeof chunk);

    (void)what;
    if (got > 0)
        buf_add(&spine->watched, chunk, (size_t)got);
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return;
    event_del(event_base_get_running_event(watch->session->loop));
    spine->gone = container_status(buf_text(&spine->watched)) >= 0;
    if (!spine->gone)
        session_stop(watch->session, STATUS_ERROR,
                     "the Docker engine went away; once it is back, "
                     "start the session again");
    watch->container_ended = true;
    finish_if_over(watch);
}

static void on_output_end(evutil_socket_t fd, short what, void *context)
{
    struct watch *watch = context;
    const int failure = streams_failure(watch->session->spine->streams);

    (void)fd, (void)what;
    if (failure == EIO && watch->session->spec.tty)
        session_signal(watch->session, SIGHUP, HANGUP_GRACE_MS);
    else if (failure)
        session_stop(watch->session, failure == EPIPE ? STATUS_SIGNALLED + SIGPIPE : STATUS_ERROR,
                     "its output cannot be written (%s)", strerror(failure));
    watch->output_ended = true;
    finish_if_over(watch);
}

static void stop_for_time(struct session *session)
{
    session_stop(session, STATUS_TIMED_OUT, "it timed out after %s",
                 units_duration(session->config->limits.timeout).text);
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    struct watch *watch = context;
    struct session *session = watch->session;

    (void)fd, (void)what;
    if (!session->spine->init)
        return;
    watch->timed_out = true;
    if (session->paused || session->spine->jobs)
        stop_for_time(session);
    else
        session_signal(session, SIGTERM, TIMEOUT_GRACE_MS);
}

static void on_grace_over(evutil_socket_t fd, short what, void *context)
{
    const struct watch *watch = context;

    (void)fd, (void)what;
    if (watch->timed_out)
        stop_for_time(watch->session);
    else if (watch->session->spine->init)
        session_stop(watch->session, STATUS_SIGNALLED + SIGKILL, "it did not end when asked to");
}

/* Init is frozen, or stuck: the engine must end it. */
static void on_reaper(evutil_socket_t fd, short what, void *context)
{
    struct watch *watch = context;
    struct spine *spine = watch->session->spine;
    const struct timeval grace = clock_interval(ENGINE_GRACE_MS);
    struct error ignored;

    (void)fd, (void)what;
    if (watch->container_ended && !spine->stopping)
        return;
    /* A session that was stopped waits no longer for a reader of its output. */
    if (watch->killed && spine->stopping)
        event_base_loopbreak(watch->session->loop);
    if (!watch->killed && !watch->container_ended)
        container_act(spine->launch->engine, spine->container, "kill", &ignored);
    watch->killed = true;
    evtimer_add(spine->reaper, &grace);
}

static struct event *add_event(struct watch *watch, int fd, short what, event_callback_fn callback)
{
    struct event *event = event_new(watch->session->loop, fd, what, callback, watch);

    if (!event)
        alloc_fail();
    if (what)
        event_add(event, NULL);
    return watch->events[watch->event_count++] = event;
}

/* Signals wait during set-up and clean-up, so that neither is cut short. */
static int run_loop(struct event_base *loop)
{
    sigset_t none, held;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, &held);
    const int result = event_base_dispatch(loop);
    sigprocmask(SIG_SETMASK, &held, NULL);
    return result;
}

int supervise(struct session *session, struct error *error)
{
    struct spine *spine = session->spine;
    struct watch watch = {.session = session, .output_ended = !spine->streams};
    const struct timeval timeout = clock_interval(session->config->limits.timeout * 1000);

    for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
        add_event(&watch, handled[i], EV_SIGNAL | EV_PERSIST, on_signal);
    add_event(&watch, spine->watch, EV_READ | EV_PERSIST, on_container_news);
    if (spine->init_exit >= 0)
        add_event(&watch, spine->init_exit, EV_READ, on_init_exit);
    if (spine->streams)
        add_event(&watch, streams_done_fd(spine->streams), EV_READ, on_output_end);
    if (timeout.tv_sec)
        evtimer_add(add_event(&watch, -1, 0, on_timeout), &timeout);
    spine->grace = add_event(&watch, -1, 0, on_grace_over);
    spine->reaper = add_event(&watch, -1, 0, on_reaper);
    pass_size_on(session);

    int result = run_loop(session->loop);
    if (result == 0 && watch.init_dead && !is_over(&watch)) {
        say_hold();
        session_wind_down(session);
        result = run_loop(session->loop);
    }

    if (watch.timed_out)
        stop_for_time(session);
    spine->grace = spine->reaper = NULL;
    while (watch.event_count > 0)
        event_free(watch.events[--watch.event_count]);
    return result < 0 ? error_set(error, "the event loop failed") : 0;
}
