#include "supervisor/event_loop.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/say.h"
#include "engine/container.h"
#include "remote/remote.h"
#include "supervisor/features.h"
#include "supervisor/idle.h"
#include "supervisor/init_channel.h"
#include "supervisor/jobs.h"
#include "supervisor/lifecycle.h"
#include "supervisor/port_forward.h"
#include "terminal/console.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

enum {
    HANGUP_GRACE_MS = 3000,
    ENGINE_GRACE_MS = 10000,
    DRAIN_PATIENCE_S = 10,
    MESSAGES_PATIENCE_MS = 1000,
    RELAY_PATIENCE_MS = 10000,
    IMPATIENT_SIGNALS = 3, /* the third request to end is not passed on, but carried out */
};

static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH};

struct event_loop {
    struct supervisor *supervisor;
    struct event *signals[ARRAY_SIZE(handled)];
    struct event *container_news;
    struct event *init_exit;
    struct event *output_end; /* NULL once it has come, or if there is no output */
    struct event *time_limit;
    struct event *messages_out;
    struct idle *idle;
    int init_pidfd;
    bool is_watching;      /* the container */
    unsigned end_requests; /* SIGINT and SIGTERM */
    unsigned reaper_rounds;
    bool interrupted; /* by a signal that asks the launcher itself to end */
    bool given_up;    /* on the engine, or on the reader of the output */
    bool impatient;   /* and that was by a signal */
};

static bool container_has_ended(const struct event_loop *loop)
{
    return loop->supervisor->container.state != CONTAINER_PRESENT;
}

static void on_init_exit(evutil_socket_t fd, short what, void *context)
{
    struct supervisor *supervisor = context;

    (void)fd, (void)what;
    /* What it said last still counts. */
    while (supervisor->init && async_channel_pump(supervisor->init, 0))
        continue;
    lifecycle_hang_up(supervisor);
    lifecycle_advance(supervisor, SESSION_EXITED);
}

static void pass_size_on(const struct event_loop *loop)
{
    const struct supervisor *supervisor = loop->supervisor;

    init_channel_send_size(supervisor,
                           supervisor->relay ? relay_size(supervisor->relay) : terminal_size());
}

static void take_signal(void *context, int signal)
{
    struct event_loop *loop = context;
    const bool ends = signal == SIGINT || signal == SIGTERM;
    const bool is_ending = loop->supervisor->state >= SESSION_ENDING;

    if (signal == SIGWINCH) {
        pass_size_on(loop);
        return;
    }
    if (is_ending)
        lifecycle_cut_off(loop->supervisor);
    /* A command may take the others and go on, and the user then still wants our last words. */
    loop->interrupted |= signal == SIGTERM || signal == SIGHUP || is_ending;
    /* The container has ended, or we have stopped waiting for that. */
    if (loop->supervisor->state > SESSION_PREPARING &&
        (!loop->is_watching || container_has_ended(loop)))
        loop->given_up = loop->impatient = true;
    else if (ends && ++loop->end_requests >= IMPATIENT_SIGNALS)
        lifecycle_stop(loop->supervisor, STATUS_SIGNALLED + signal, "you insisted");
    else
        lifecycle_signal(loop->supervisor, signal, signal == SIGHUP ? HANGUP_GRACE_MS : 0);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
    (void)what;
    take_signal(context, signal);
}

static void on_container_news(evutil_socket_t fd, short what, void *context)
{
    struct event_loop *loop = context;
    struct container *container = &loop->supervisor->container;
    char chunk[1024];
    const ssize_t got = read(fd, chunk, sizeof chunk);

    (void)what;
    if (got > 0)
        buf_add(&container->watched, chunk, (size_t)got);
    if (got > 0 || (got < 0 && errno == EAGAIN))
        return;
    loop_forget(&loop->container_news);
    container->exit_status = container_status(buf_text(&container->watched));
    container->state = container->exit_status < 0 ? CONTAINER_LOST : CONTAINER_EXITED;
    if (container->state == CONTAINER_LOST)
        lifecycle_blame_engine(loop->supervisor);
}

static void on_output_failure(void *context, int cause)
{
    const struct event_loop *loop = context;
    struct session *session = &loop->supervisor->session;

    if (cause == EIO && session->spec.tty)
        lifecycle_signal(loop->supervisor, SIGHUP, HANGUP_GRACE_MS);
    else
        session_stop(session, cause == EPIPE ? STATUS_SIGNALLED + SIGPIPE : STATUS_ERROR,
                     "its output cannot be written (%s)", strerror(cause));
}

static void on_output_end(evutil_socket_t fd, short what, void *context)
{
    struct event_loop *loop = context;
    const struct streams *streams = loop->supervisor->streams;

    (void)fd, (void)what;
    loop_forget(&loop->output_end);
    if (streams && streams_failure(streams))
        on_output_failure(loop, streams_failure(streams));
}

static void on_client_size(void *context)
{
    pass_size_on(context);
}

static void on_jobs_answer(void *context, bool end_them)
{
    const struct event_loop *loop = context;

    jobs_answer(loop->supervisor, end_them);
}

struct relay_handlers event_loop_relay_handlers(struct event_loop *loop)
{
    return (struct relay_handlers){on_client_size, take_signal, on_output_failure, on_jobs_answer,
                                   loop};
}

static void on_time_limit(evutil_socket_t fd, short what, void *context)
{
    struct supervisor *supervisor = context;

    (void)fd, (void)what;
    if (supervisor->state >= SESSION_ENDING)
        return;
    session_wind_down(&supervisor->session, STATUS_TIMED_OUT, "it timed out after %s",
                      units_duration(supervisor->session.config->limits.timeout).text);
}

static void on_grace_over(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    lifecycle_insist(context);
}

/* Init is frozen, or stuck: the engine must end it. */
static void on_reaper(evutil_socket_t fd, short what, void *context)
{
    struct event_loop *loop = context;
    struct supervisor *supervisor = loop->supervisor;

    (void)fd, (void)what;
    if (loop->reaper_rounds == 0 && !container_has_ended(loop))
        lifecycle_act(supervisor, REMOTE_KILL, NULL);
    /* A session that was stopped waits no longer for the engine, or for a reader of its output. */
    loop->given_up |= loop->reaper_rounds++ > 0 && supervisor->end.cause == END_STOPPED;
    loop_arm(supervisor->reaper, ENGINE_GRACE_MS);
}

struct event_loop *event_loop_new(struct supervisor *supervisor)
{
    struct event_loop *loop = xcalloc(1, sizeof *loop);
    sigset_t held;

    *loop = (struct event_loop){.supervisor = supervisor, .init_pidfd = -1};
    sigemptyset(&held);
    for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
        sigaddset(&held, handled[i]);
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(handled); i++) {
        if (handled[i] != SIGHUP || !terminal_hangup_is_ignored())
            loop->signals[i] = loop_watch(supervisor->session.loop, handled[i],
                                          EV_SIGNAL | EV_PERSIST, on_signal, loop);
    }
    return loop;
}

void event_loop_watch_container(struct event_loop *loop)
{
    struct supervisor *supervisor = loop->supervisor;
    struct event_base *base = supervisor->session.loop;
    const int64_t timeout = supervisor->session.config->limits.timeout;

    loop->is_watching = true;
    if (!supervisor->remote) {
        loop->container_news = loop_watch(base, supervisor->container.watch, EV_READ | EV_PERSIST,
                                          on_container_news, loop);
        loop->init_pidfd = (int)syscall(SYS_pidfd_open, supervisor->session.init_pid, 0);
    }
    if (loop->init_pidfd >= 0)
        loop->init_exit = loop_watch(base, loop->init_pidfd, EV_READ, on_init_exit, supervisor);
    if (supervisor->streams)
        loop->output_end =
            loop_watch(base, streams_done_fd(supervisor->streams), EV_READ, on_output_end, loop);
    if (supervisor->relay)
        loop->output_end =
            loop_watch(base, relay_done_fd(supervisor->relay), EV_READ, on_output_end, loop);
    loop->idle = idle_new(supervisor);
    loop->time_limit = loop_timer(base, on_time_limit, supervisor);
    if (timeout)
        loop_arm(loop->time_limit, timeout * 1000);
    supervisor->grace = loop_timer(base, on_grace_over, supervisor);
    supervisor->reaper = loop_timer(base, on_reaper, loop);
}

/* Signals come in only here. One round at least; returns false if the loop has failed. */
static bool run_rounds(struct event_loop *loop, bool (*is_done)(const struct event_loop *loop))
{
    sigset_t none, held;
    int result;

    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, &held);
    do {
        result = event_base_loop(loop->supervisor->session.loop, EVLOOP_ONCE);
    } while (result == 0 && is_done && !is_done(loop));
    pthread_sigmask(SIG_SETMASK, &held, NULL);
    if (result != 0)
        lifecycle_stop(loop->supervisor, STATUS_ERROR, "the event loop failed");
    return result == 0;
}

static void run_until(struct event_loop *loop, bool (*is_done)(const struct event_loop *loop))
{
    if (!is_done(loop))
        run_rounds(loop, is_done);
}

static bool is_over(const struct event_loop *loop)
{
    return loop->given_up || (container_has_ended(loop) && !loop->output_end);
}

static bool has_exited(const struct event_loop *loop)
{
    return loop->supervisor->state >= SESSION_EXITED || is_over(loop);
}

void event_loop_await_exit(struct event_loop *loop)
{
    run_until(loop, has_exited);
    /* Notices that are due go out now, and not after the features' slow last steps. */
    event_base_loop(loop->supervisor->session.loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

static void on_drain_limit(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    say("a connection was cut %d seconds after the end, as its host had not taken all that was "
        "sent; `claude-sandbox logs` names it",
        DRAIN_PATIENCE_S);
    lifecycle_cut_off(context);
}

static bool is_drain_over(const struct event_loop *loop)
{
    const struct supervisor *supervisor = loop->supervisor;

    return supervisor->end.cut_off || (features_are_drained(supervisor->features) &&
                                       port_forward_is_drained(supervisor->ports));
}

void event_loop_await_drain(struct event_loop *loop)
{
    struct supervisor *supervisor = loop->supervisor;

    if (supervisor->end.cut_off)
        return;
    struct event *limit = loop_timer(supervisor->session.loop, on_drain_limit, supervisor);

    loop_arm(limit, (int64_t)DRAIN_PATIENCE_S * 1000);
    features_drain(supervisor->features);
    run_until(loop, is_drain_over);
    loop_forget(&limit);
    lifecycle_cut_off(supervisor);
}

bool event_loop_await_link(struct event_loop *loop)
{
    const struct supervisor *supervisor = loop->supervisor;
    const bool is_starting = supervisor->state == SESSION_PREPARING;

    if (!run_rounds(loop, NULL))
        return false;
    if (is_starting)
        return loop->supervisor->state == SESSION_PREPARING;
    /* The work of a session that was stopped is still worth having, for as long as it comes. */
    return !loop->impatient && !(loop->given_up && remote_is_cut_off(supervisor->session.remote));
}

static void forget_container(struct event_loop *loop)
{
    loop->is_watching = false;
    loop_forget(&loop->container_news);
    loop_forget(&loop->init_exit);
    loop_forget(&loop->output_end);
    loop_forget(&loop->time_limit);
    idle_free(TAKE(loop->idle));
    loop_forget(&loop->supervisor->grace);
    loop_forget(&loop->supervisor->reaper);
    fd_close(&loop->init_pidfd);
}

void event_loop_await_container(struct event_loop *loop)
{
    run_until(loop, is_over);
    lifecycle_hang_up(loop->supervisor);
    forget_container(loop);
}

static void on_messages_out(evutil_socket_t fd, short what, void *context)
{
    struct event_loop *loop = context;

    (void)fd, (void)what;
    loop_forget(&loop->messages_out);
}

static bool is_wait_over(const struct event_loop *loop)
{
    return !loop->messages_out;
}

static bool is_wait_over_or_interrupted(const struct event_loop *loop)
{
    return is_wait_over(loop) || loop->interrupted;
}

static void watch_messages(struct event_loop *loop)
{
    loop->messages_out = loop_watch(loop->supervisor->session.loop, console_drained_fd(), EV_READ,
                                    on_messages_out, loop);
}

static void offer_messages(struct event_loop *loop)
{
    watch_messages(loop);
    loop_arm(loop->messages_out, MESSAGES_PATIENCE_MS);
    run_until(loop, is_wait_over);
    loop_forget(&loop->messages_out);
}

void event_loop_await_messages(struct event_loop *loop)
{
    offer_messages(loop);
    watch_messages(loop);
    run_until(loop, is_wait_over_or_interrupted);
    loop_forget(&loop->messages_out);
}

static bool is_relay_finished(const struct event_loop *loop)
{
    return is_wait_over(loop) || relay_is_finished(loop->supervisor->relay);
}

void event_loop_await_relay(struct event_loop *loop)
{
    loop->messages_out = loop_timer(loop->supervisor->session.loop, on_messages_out, loop);
    loop_arm(loop->messages_out, RELAY_PATIENCE_MS);
    run_until(loop, is_relay_finished);
    loop_forget(&loop->messages_out);
}

bool event_loop_has_given_up(const struct event_loop *loop)
{
    return loop->given_up;
}

void event_loop_free(struct event_loop *loop)
{
    forget_container(loop);
    for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
        loop_forget(&loop->signals[i]);
    free(loop);
}
