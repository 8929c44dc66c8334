#include "supervisor/relay.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "protocol/attach.h"
#include "protocol/frames.h"
#include "supervisor/control.h"
#include "supervisor/lifecycle.h"
#include "supervisor/relay_output.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

enum {
    SAID_MAX = 256 << 10,
};

enum jobs {
    JOBS_NONE,
    JOBS_TOLD_OF,
    JOBS_ASKED_ABOUT,
};

struct relay {
    struct supervisor *supervisor;
    struct relay_handlers handlers;
    int stream;
    struct relay_output *output;
    struct kept_output kept;
    bool carries_input; /* from a pipe or a file, which may outlast the launcher */
    struct streams *own_input;
    struct winsize size;
    void (*on_started)(struct supervisor *supervisor); /* while the launcher is waited for */
    enum jobs jobs;
    int status;

    struct async_channel *client; /* NULL while detached */
    bool client_is_launcher;
    bool client_shows_screen; /* until it says that it has closed the output */
    size_t waiting_told;

    int stderr_pipe;
    struct event *stderr_readable;
    struct buf said; /* the latest lines */
    size_t said_told;
};

static void tell(const struct relay *relay, enum attach_message type, uint32_t number)
{
    AUTO_BUF struct buf payload = {0};

    buf_add_u32(&payload, number);
    if (relay->client)
        async_channel_send(relay->client, (uint16_t)type, payload.data, payload.length, -1);
}

static void tell_lines(struct relay *relay)
{
    while (relay->client && relay->said_told < relay->said.length) {
        const char *line = relay->said.data + relay->said_told;
        const char *end = memchr(line, '\n', relay->said.length - relay->said_told);

        if (!end)
            return;
        async_channel_send(relay->client, ATTACH_LINE, line, (size_t)(end - line), -1);
        relay->said_told += (size_t)(end - line) + 1;
    }
}

static void forget_oldest_lines(struct relay *relay)
{
    const size_t excess = relay->said.length - SAID_MAX / 2;
    const char *end = memchr(relay->said.data + excess, '\n', SAID_MAX / 2);
    const size_t count = end ? (size_t)(end - relay->said.data) + 1 : excess;

    buf_drop(&relay->said, count);
    relay->said_told -= count < relay->said_told ? count : relay->said_told;
}

static void read_own_stderr(struct relay *relay)
{
    while (fd_read_some(relay->stderr_pipe, &relay->said) > 0) {
        tell_lines(relay);
        if (relay->said.length > SAID_MAX)
            forget_oldest_lines(relay);
    }
}

static void on_stderr_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    read_own_stderr(context);
}

static int carry_own_input(struct relay *relay, struct error *error)
{
    const struct streams_options options = {
        .input = fcntl(relay->stream, F_DUPFD_CLOEXEC, 0), .output = -1, .errors = -1};
    relay->own_input = streams_start(&options, error);
    if (!relay->own_input)
        return -1;
    streams_begin_input(relay->own_input);
    return 0;
}

/* Any of its descriptors would keep a pipe's reader or an ssh from ending, or a lock held. */
static int leave_terminal(struct relay *relay, struct error *error)
{
    const struct supervisor *supervisor = relay->supervisor;
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int ends[2];

    if (nothing < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot leave the terminal");
    if (relay->carries_input && carry_own_input(relay, error) < 0) {
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    setsid();
    prctl(PR_SET_PDEATHSIG, 0);
    if (!relay->own_input)
        dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    STRV_FOREACH(number, supervisor->launch->inherited)
        close((int)strtol(number, NULL, 10));
    relay->stderr_pipe = ends[0];
    fd_set_nonblocking(ends[0]);
    relay->stderr_readable = loop_watch(supervisor->session.loop, ends[0], EV_READ | EV_PERSIST,
                                        on_stderr_readable, relay);
    return 0;
}

static void on_questions_changed(evutil_socket_t fd, short what, void *context)
{
    struct relay *relay = context;
    const size_t waiting = question_count(&relay->supervisor->session);

    (void)fd, (void)what;
    if (waiting != relay->waiting_told)
        tell(relay, ATTACH_WAITING, (uint32_t)waiting);
    relay->waiting_told = waiting;
}

/* What a client must know to show the output. */
static cJSON *describe_output(const struct session *session)
{
    cJSON *facts = cJSON_CreateObject();

    json_set_text(facts, "id", session->id);
    json_set_text(facts, "name", session->spec.name);
    json_set_text(facts, "repository", session->project->identity);
    json_set_flag(facts, "clipboard", session->config->monitor.clipboard);
    json_set_flag(facts, "text", session->spec.tty || agent_is_command(&session->spec.command));
    return facts;
}

static void record(const struct relay *relay, const char *action, const char *reason)
{
    cJSON *event = record_new("session", action);

    json_set_text(event, "reason", reason);
    if (relay->supervisor->state < SESSION_ENDING)
        lifecycle_record(relay->supervisor, event);
    else
        cJSON_Delete(event);
}

static void note_absence(struct relay *relay, const char *reason)
{
    struct session *session = &relay->supervisor->session;
    struct error error;

    if (session->detached)
        return;
    session->detached = true;
    /* Nobody can take over the input of a program that has no terminal. */
    if (!session->spec.tty && !relay->own_input)
        shutdown(relay->stream, SHUT_WR);
    relay->client_is_launcher = false;
    record(relay, "detach", reason);
    if (relay->kept.facts)
        return;
    if (kept_output_create(&relay->kept, describe_output(session), &error) < 0)
        lifecycle_stop(relay->supervisor, STATUS_ERROR, error.text);
    else
        relay_output_keep_recent(relay->output);
}

static void drop_client(struct relay *relay)
{
    async_channel_free(TAKE(relay->client));
    relay->client_shows_screen = false;
    relay_output_detach(relay->output);
}

/* On a full disk, the client must not go with the promise of a session to come back to. */
static void detach(struct relay *relay, const char *reason)
{
    const struct supervisor *supervisor = relay->supervisor;
    const bool was_stopped = supervisor->end.cause == END_STOPPED;

    note_absence(relay, reason);
    if (relay->client && !was_stopped && supervisor->end.cause == END_STOPPED)
        async_channel_send(relay->client, ATTACH_STOPPED, supervisor->end.reason,
                           strlen(supervisor->end.reason) + 1, -1);
    drop_client(relay);
}

static void conclude_start(struct relay *relay)
{
    void (*on_started)(struct supervisor * supervisor) = relay->on_started;
    struct error error;

    relay->on_started = NULL;
    if (!on_started)
        return;
    /* Even if the session is ending, or a launcher that left now would cut that short. */
    if (leave_terminal(relay, &error) < 0)
        lifecycle_stop(relay->supervisor, STATUS_ERROR, error.text);
    else if (relay->supervisor->state < SESSION_ENDING)
        on_started(relay->supervisor);
}

static void take_size(struct relay *relay, struct reader *payload)
{
    relay->size.ws_row = reader_u16(payload);
    relay->size.ws_col = reader_u16(payload);
    relay_output_resize(relay->output, relay->size);
    relay->handlers.on_size(relay->handlers.context);
}

static bool on_message(void *context, struct channel_message *message)
{
    struct relay *relay = context;
    const struct relay_handlers *handlers = &relay->handlers;
    struct reader payload = reader_over(message->payload, message->length);

    switch (message->type) {
    case ATTACH_SHOW:
        if (message->fd < 0)
            return false;
        relay_output_show(relay->output, fd_take(&message->fd));
        return true;
    case ATTACH_HIDE:
        relay_output_hide(relay->output);
        return true;
    case ATTACH_HOLD:
        relay_output_hold(relay->output);
        return true;
    case ATTACH_OUTPUT_CLOSED:
        relay->client_shows_screen = false;
        return true;
    case ATTACH_SIZE:
        take_size(relay, &payload);
        return true;
    case ATTACH_STARTED:
        conclude_start(relay);
        return true;
    case ATTACH_SIGNAL:
        handlers->on_signal(handlers->context, (int)reader_u32(&payload));
        return true;
    case ATTACH_JOBS_ANSWER:
        if (relay->jobs == JOBS_ASKED_ABOUT)
            handlers->on_jobs_answer(handlers->context, reader_u32(&payload));
        return true;
    case ATTACH_OUTPUT_FAILED:
        handlers->on_output_failure(handlers->context, (int)reader_u32(&payload));
        return true;
    case ATTACH_DETACH:
        conclude_start(relay);
        detach(relay, reader_string(&payload));
        return true;
    case ATTACH_ORPHANED:
        note_absence(relay, reader_string(&payload));
        return true;
    default:
        return false;
    }
}

/* Whoever kills the launcher means the session. A client that only came to look is not missed. */
static void on_close(void *context, bool orderly)
{
    struct relay *relay = context;

    (void)orderly;
    if (!relay->client_is_launcher) {
        detach(relay, "its client was killed");
        return;
    }
    if (relay->supervisor->state < SESSION_ENDING)
        lifecycle_stop(relay->supervisor, STATUS_SIGNALLED + SIGKILL, "its launcher was killed");
    drop_client(relay);
}

static void welcome(struct relay *relay, int socket)
{
    struct session *session = &relay->supervisor->session;
    const bool types = session->spec.tty || (relay->client_is_launcher && !relay->carries_input);
    AUTO_JSON cJSON *hello = describe_output(session);

    json_set_text(hello, "key", session->key);
    json_set_flag(hello, "terminal", session->spec.tty);
    json_set_flag(hello, "running", !relay->client_is_launcher);
    relay->client = async_channel_new(
        session->loop, socket, &(struct async_channel_handlers){on_message, on_close, relay});
    async_channel_send_json(relay->client, ATTACH_HELLO, hello,
                            types ? fcntl(relay->stream, F_DUPFD_CLOEXEC, 0) : -1);
    session->detached = false;
    relay->client_shows_screen = session->spec.tty;
    relay->waiting_told = 0;
    event_active(session->questions.changed, 0, 0);
}

static int on_attach(void *state, struct control_call *call, struct error *error)
{
    struct relay *relay = state;

    if (!relay)
        return error_set(error, "that session's output goes to the program that started it; only "
                                "one from `run` on a terminal, or from `run -d`, can be attached");
    if (json_integer(call->request, "version") != ATTACH_VERSION || call->fd < 0)
        return error_set(error, "that session was started by another version of claude-sandbox; "
                                "attach with that one");
    /* `run -d` has returned, and a remote sandbox has yet to get its last files. */
    if (relay->supervisor->reached < SESSION_RUNNING && relay->supervisor->session.detached)
        return CONTROL_PENDING;
    if (relay->supervisor->reached < SESSION_RUNNING)
        return error_set(error, "the session is still starting; try again when it runs");
    if (relay->client) {
        tell(relay, ATTACH_REPLACED, 0);
        detach(relay, "another terminal took over");
    }
    relay_output_attach(relay->output);
    welcome(relay, fd_take(&call->fd));
    if (relay->jobs != JOBS_NONE)
        tell(relay, ATTACH_JOBS, relay->jobs == JOBS_ASKED_ABOUT);
    tell_lines(relay);
    record(relay, "attach", NULL);
    return 0;
}

static int on_status(void *state, struct control_call *call, struct error *error)
{
    const struct relay *relay = state;

    (void)error;
    if (relay)
        json_set_flag(call->reply, "attached", !relay->supervisor->session.detached);
    return 0;
}

const struct control_verb relay_verbs[] = {{"attach", on_attach}, {"status", on_status}, {0}};

struct relay *relay_open(struct supervisor *supervisor, int stream, int launcher,
                         const struct relay_handlers *handlers, struct error *error)
{
    struct relay *relay = xcalloc(1, sizeof *relay);

    *relay = (struct relay){
        .supervisor = supervisor,
        .handlers = *handlers,
        .stream = stream,
        .kept = KEPT_OUTPUT_NONE,
        .carries_input = !supervisor->session.spec.tty && !isatty(STDIN_FILENO),
        .size = terminal_size(),
        .client_is_launcher = true,
        .stderr_pipe = -1,
    };
    relay->output =
        relay_output_new(&supervisor->session, stream, relay->size, &relay->kept, error);
    if (!relay->output) {
        close(launcher);
        relay_free(relay);
        return NULL;
    }
    supervisor->session.questions.changed =
        loop_timer(supervisor->session.loop, on_questions_changed, relay);
    welcome(relay, launcher);
    return relay;
}

void relay_start(struct relay *relay, void (*on_started)(struct supervisor *supervisor))
{
    relay->on_started = on_started;
    tell(relay, ATTACH_START, 0);
}

struct winsize relay_size(const struct relay *relay)
{
    return relay->size;
}

void relay_ring(struct relay *relay)
{
    tell(relay, ATTACH_BELL, 0);
}

void relay_tell_of_jobs(struct relay *relay, bool asks)
{
    relay->jobs = asks ? JOBS_ASKED_ABOUT : JOBS_TOLD_OF;
    tell(relay, ATTACH_JOBS, asks);
}

uint64_t relay_total(const struct relay *relay)
{
    return relay_output_total(relay->output);
}

int relay_done_fd(const struct relay *relay)
{
    return relay_output_done_fd(relay->output);
}

void relay_end_output(struct relay *relay, bool given_up)
{
    tell(relay, ATTACH_OUTPUT_END, given_up);
}

void relay_finish(struct relay *relay, int status)
{
    read_own_stderr(relay);
    relay->status = status;
    tell(relay, ATTACH_EXIT, (uint32_t)status);
}

void relay_keep_unseen_screen(struct relay *relay)
{
    const struct session *session = &relay->supervisor->session;

    if (relay->client_shows_screen) {
        note_absence(relay, "its terminal is stuck");
        relay->client_shows_screen = false;
    }
    if (!relay->kept.facts)
        return;
    if (session->detached) {
        relay_output_keep_screen(relay->output);
    } else if (session->spec.tty) {
        /* The user has seen the last screen, and nothing else was kept. */
        kept_output_close(&relay->kept);
        kept_output_remove(session->id);
    }
}

bool relay_is_finished(const struct relay *relay)
{
    return !relay_output_is_busy(relay->output) && !relay->client_shows_screen &&
           (!relay->client || async_channel_is_drained(relay->client));
}

/* There is nobody left to tell of a failure. */
static void keep_last_words(struct relay *relay)
{
    AUTO_BUF struct buf frame = {0};
    struct error ignored;

    frames_encode(&frame, STDERR_FILENO, buf_text(&relay->said), relay->said.length);
    kept_output_append(&relay->kept, &frame, &ignored);
    kept_output_conclude(&relay->kept, relay->status, &ignored);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    if (relay->kept.folder >= 0)
        keep_last_words(relay);
    kept_output_close(&relay->kept);
    relay_output_free(relay->output);
    async_channel_free(relay->client);
    streams_free(relay->own_input);
    loop_forget(&relay->supervisor->session.questions.changed);
    loop_forget(&relay->stderr_readable);
    fd_close(&relay->stderr_pipe);
    fd_close(&relay->stream);
    buf_free(&relay->said);
    free(relay);
}
