/*
 * One thread waits here for the supervisor, the keyboard and signals. The sandbox's output and our
 * own lines have a thread each, so a terminal or a pager that has stopped holds up none of the
 * three.
 */
#include "client/attendance.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/say.h"
#include "client/keyboard.h"
#include "client/notices.h"
#include "panel/panel.h"
#include "protocol/attach.h"
#include "protocol/channel.h"
#include "terminal/console.h"
#include "terminal/streams.h"
#include "terminal/takeover.h"
#include "terminal/terminal.h"

#define HUNG_UP "its terminal hung up"

enum {
    /* For a reader, once a signal has asked us to end or the session has given up on it. */
    READER_PATIENCE_MS = 1000,
    DETACH_PATIENCE_MS = 5000,
};

enum phase {
    PHASE_STARTING, /* the supervisor still shares our terminal, and its signals */
    PHASE_SHOWING,
    PHASE_HIDING,   /* our key was pressed, and the last of the output is on its way */
    PHASE_HOLDING,  /* the command has exited, and the same */
    PHASE_JOBS,     /* its jobs have not, and the terminal is in its own modes again */
    PHASE_DRAINING, /* the output has ended, and not all of it is out */
    PHASE_CLOSING,  /* only the supervisor's last lines are to come */
    PHASE_DONE,
};

struct client {
    struct attendance *attendance;
    struct channel channel;
    int signals; /* that are passed on */
    int resizes;
    cJSON *hello;
    bool has_terminal; /* the sandbox has */
    int input;
    enum phase phase;

    struct streams *view;
    bool view_is_done;
    struct keyboard *keyboard; /* while the terminal is ours to read key by key */
    struct notices notices;
    bool given_up; /* the session waits no longer for the output's reader */
    bool has_jobs;
    bool asks_about_jobs;

    bool interrupted; /* a signal has asked us to end */
    bool hung_up;
};

static void tell(const struct client *client, enum attach_message type, uint32_t number)
{
    AUTO_BUF struct buf payload = {0};

    buf_add_u32(&payload, number);
    channel_send(&client->channel, (uint16_t)type, payload.data, payload.length, -1);
}

static const char *session_of(const struct client *client)
{
    return client->attendance->end.session;
}

static const char *key_of(const struct client *client)
{
    return json_text_or(client->hello, "key", "none");
}

static void tell_size(const struct client *client)
{
    const struct winsize size = terminal_size();

    if (client->has_terminal && isatty(STDOUT_FILENO))
        tell(client, ATTACH_SIZE, (uint32_t)size.ws_row << 16 | size.ws_col);
}

static void release_lines(struct client *client)
{
    const bool screen_is_taken = client->has_terminal && client->keyboard;

    if (!screen_is_taken && client->phase != PHASE_DRAINING)
        notices_release_lines(&client->notices);
}

static void on_line(struct client *client, const struct channel_message *message)
{
    AUTO_FREE char *line = xstrndup(message->payload, message->length);

    notices_hold_line(&client->notices, line);
    release_lines(client);
}

static int show(struct client *client, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int theirs = ends[1];
    const struct streams_options options = {
        .input = client->has_terminal ? -1 : fd_take(&client->input),
        .output = ends[0],
        .errors = -1,
        .framed = !client->has_terminal,
        .terminal = client->has_terminal,
        .interactive = client->has_terminal,
        .outlives_terminal = !client->attendance->prints_on_terminal,
        .clipboard = json_flag(client->hello, "clipboard"),
        .text = json_flag(client->hello, "text"),
    };
    client->view = streams_start(&options, error);
    client->view_is_done = false;
    if (!client->view)
        return -1;
    notices_show(&client->notices, client->view);
    channel_send(&client->channel, ATTACH_SHOW, NULL, 0, theirs);
    return 0;
}

static void take_terminal(struct client *client)
{
    if (terminal_is_present()) {
        (client->has_terminal ? terminal_make_raw : terminal_take_keys)();
        client->keyboard = keyboard_new(session_of(client), key_of(client),
                                        client->has_terminal ? client->input : -1);
        client->notices.key = json_text(client->hello, "key");
    }
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    tell_size(client);
    client->phase = PHASE_SHOWING;
    client->attendance->started = true;
}

static void give_terminal_back(struct client *client)
{
    keyboard_free(TAKE(client->keyboard));
    terminal_restore();
    client->notices.key = NULL;
    notices_show(&client->notices, client->view);
    release_lines(client);
}

/* Until our own lines are out. Past the patience, only if no signal has asked us to end. */
static void await_lines(const struct client *client, bool patient)
{
    struct pollfd watched[] = {{console_drained_fd(), POLLIN, 0}, {client->signals, POLLIN, 0}};

    if (poll(watched, 1, READER_PATIENCE_MS) == 0 && patient && !client->interrupted)
        poll(watched, ARRAY_SIZE(watched), -1);
}

/* Undoes the sandbox's modes. Returns false if there is reason to doubt that all was seen. */
static bool close_view(struct client *client)
{
    streams_free(TAKE(client->view));
    if (!client->attendance->started)
        return true;
    /* A connection that has died still takes output for a while, and only its silence tells. */
    const bool is_remote = getenv("SSH_TTY");
    if (terminal_is_present() && (is_remote || streams_have_disturbed_terminal())) {
        terminal_take_keys();
        if (!takeover_for_shell(client->signals) && is_remote)
            return false;
    }
    return !client->attendance->prints_on_terminal ||
           (client->view_is_done && isatty(STDOUT_FILENO));
}

static void close_output(struct client *client)
{
    if (!close_view(client))
        channel_send(&client->channel, ATTACH_ORPHANED, HUNG_UP, sizeof HUNG_UP, -1);
    tell(client, ATTACH_OUTPUT_CLOSED, 0);
    client->phase = client->channel.fd < 0 ? PHASE_DONE : PHASE_CLOSING;
    give_terminal_back(client);
}

/*
 * Waits until that is taken in. Before, our own end could still be taken for the session's. Returns
 * why the session cannot go on without us, or NULL.
 */
static char *detach(struct client *client, const char *reason, int64_t timeout_ms)
{
    struct channel_message message;
    char *failure = NULL;

    channel_send(&client->channel, ATTACH_DETACH, reason, strlen(reason) + 1, -1);
    while (channel_receive(&client->channel, &message, timeout_ms) > 0) {
        if (message.type == ATTACH_STOPPED && !failure)
            failure = xstrndup(message.payload, message.length);
        fd_close(&message.fd);
    }
    client->attendance->outcome = ATTENDANCE_LEFT;
    client->phase = PHASE_DONE;
    return failure;
}

static void tell_of_stop(const struct client *client, const char *failure)
{
    say("the sandbox was stopped: %s", failure);
    client->attendance->status = STATUS_ERROR;
}

static void leave(struct client *client, int status, const char *reason)
{
    AUTO_FREE char *failure = detach(client, reason, DETACH_PATIENCE_MS);

    close_view(client);
    client->attendance->status = status;
    give_terminal_back(client);
    if (failure)
        tell_of_stop(client, failure);
    else
        say("detached (%s); to come back: claude-sandbox attach %s", reason, session_of(client));
}

/*
 * Under nohup, somebody still waits for the status. And output that goes to a file or a pipe keeps
 * going there for as long as that takes it.
 */
static void hang_up(struct client *client)
{
    client->hung_up = true;
    if (client->attendance->prints_on_terminal && !terminal_hangup_is_ignored()) {
        client->interrupted = true;
        if (client->phase < PHASE_DRAINING)
            leave(client, STATUS_SIGNALLED + SIGHUP, HUNG_UP);
    } else {
        channel_send(&client->channel, ATTACH_ORPHANED, HUNG_UP, sizeof HUNG_UP, -1);
    }
    keyboard_free(TAKE(client->keyboard));
    client->asks_about_jobs = false;
}

/* The view may have ended already, and is then looked at once more. */
static void ask_view_to_end(struct client *client, enum phase phase)
{
    client->phase = phase;
    client->view_is_done = false;
    tell(client, phase == PHASE_HIDING ? ATTACH_HIDE : ATTACH_HOLD, 0);
}

/* Our lines go below all that the command wrote, and what its jobs write goes below them. */
static int tell_of_jobs(struct client *client, struct error *error)
{
    close_view(client);
    client->phase = PHASE_JOBS;
    client->asks_about_jobs &= client->keyboard != NULL;
    give_terminal_back(client);
    return show(client, error);
}

static int open_panel(struct client *client, struct error *error)
{
    struct error failure;
    int outcome = -1;

    streams_free(TAKE(client->view));
    if (takeover_begin(client->signals, &failure) == 0)
        outcome = panel_run(session_of(client), key_of(client), client->signals, &failure);
    if (outcome == PANEL_DETACH) {
        leave(client, STATUS_DETACHED, "you asked for it");
        return 0;
    }
    client->phase = PHASE_SHOWING;
    tell_size(client);
    if (show(client, error) < 0)
        return -1;
    if (outcome == PANEL_SEND_KEY)
        keyboard_pass_our_key(client->keyboard);
    if (outcome < 0)
        notices_complain(&client->notices, client->view, failure.text);
    if (client->has_jobs)
        ask_view_to_end(client, PHASE_HOLDING);
    return 0;
}

static int on_view_done(struct client *client, struct error *error)
{
    const int failure = streams_failure(client->view);

    client->view_is_done = true;
    if (failure && client->phase < PHASE_DRAINING) {
        if (client->hung_up || (failure == EIO && client->attendance->prints_on_terminal))
            leave(client, STATUS_SIGNALLED + SIGHUP, HUNG_UP);
        else if (!client->attendance->supervisor)
            leave(client, STATUS_DETACHED, strerror(failure));
        else
            tell(client, ATTACH_OUTPUT_FAILED, (uint32_t)failure);
        return 0;
    }
    client->attendance->output_failure = failure;
    if (client->phase == PHASE_HOLDING)
        return tell_of_jobs(client, error);
    return client->phase == PHASE_HIDING ? open_panel(client, error) : 0;
}

static int on_hello(struct client *client, struct channel_message *message, struct error *error)
{
    struct client_end *end = &client->attendance->end;

    if (client->hello)
        return 0;
    client->hello = cJSON_ParseWithLength(message->payload, message->length);
    client->has_terminal = json_flag(client->hello, "terminal");
    client->input = fd_take(&message->fd);
    snprintf(end->session, sizeof end->session, "%s", json_text_or(client->hello, "id", ""));
    if (!json_flag(client->hello, "running"))
        return show(client, error);

    if (terminal_is_present() && json_text(client->hello, "key")) {
        say("attached to %s; %s, then d, detaches", end->session, key_of(client));
        await_lines(client, false);
    }
    take_terminal(client);
    return show(client, error);
}

static void on_start(struct client *client)
{
    if (client->attendance->background) {
        AUTO_FREE char *failure = detach(client, "it started in the background", -1);

        if (failure)
            tell_of_stop(client, failure);
        return;
    }
    take_terminal(client);
    streams_begin_input(client->view);
    tell(client, ATTACH_STARTED, 0);
}

static void on_jobs(struct client *client, bool asks)
{
    client->has_jobs = true;
    client->asks_about_jobs = asks;
    if (client->phase == PHASE_SHOWING)
        ask_view_to_end(client, PHASE_HOLDING);
}

static int on_message(struct client *client, struct channel_message *message, struct error *error)
{
    struct reader payload = reader_over(message->payload, message->length);
    const uint32_t number = reader_u32(&payload);

    if (message->type == ATTACH_HELLO)
        return on_hello(client, message, error);
    if (!client->hello)
        return error_set(error, "the session's reply makes no sense");
    switch (message->type) {
    case ATTACH_START:
        on_start(client);
        break;
    case ATTACH_LINE:
        on_line(client, message);
        break;
    case ATTACH_WAITING:
        notices_set_waiting(&client->notices, client->view, number);
        break;
    case ATTACH_BELL:
        streams_ring(client->view);
        break;
    case ATTACH_JOBS:
        on_jobs(client, number);
        break;
    case ATTACH_OUTPUT_END:
        client->given_up = number;
        client->phase = PHASE_DRAINING;
        break;
    case ATTACH_REPLACED:
        leave(client, STATUS_DETACHED, "another terminal took over");
        break;
    case ATTACH_EXIT:
        client->attendance->outcome = ATTENDANCE_OVER;
        client->attendance->status = (uint8_t)number;
        break;
    default:
        break;
    }
    return 0;
}

static int read_channel(struct client *client, struct error *error)
{
    const bool ended = channel_fill(&client->channel) <= 0;
    struct channel_message message;

    while (client->phase != PHASE_DONE &&
           channel_next(&client->channel, &message) == PARSE_COMPLETE) {
        const int result = on_message(client, &message, error);

        fd_close(&message.fd);
        if (result < 0)
            return -1;
    }
    if (!ended || client->phase == PHASE_DONE)
        return 0;
    channel_close(&client->channel);
    client->phase = client->view ? PHASE_DRAINING : PHASE_DONE;
    return 0;
}

static void read_signal(struct client *client)
{
    struct signalfd_siginfo info;

    if (read(client->signals, &info, sizeof info) != sizeof info)
        return;
    const int number = (int)info.ssi_signo;
    if (client->phase == PHASE_STARTING) {
        /* A key that makes a signal has sent it to the supervisor too. */
        if (client->attendance->supervisor && (info.ssi_code != SI_KERNEL || number == SIGHUP))
            kill(client->attendance->supervisor, number);
        client->interrupted |= number == SIGTERM || number == SIGHUP;
    } else if (number == SIGHUP) {
        hang_up(client);
    } else {
        /* A command may take the others and go on, and the user then still wants our last words. */
        client->interrupted |= number == SIGTERM || client->phase >= PHASE_DRAINING;
        tell(client, ATTACH_SIGNAL, (uint32_t)number);
    }
}

static void read_resize(const struct client *client)
{
    struct signalfd_siginfo info;

    if (read(client->resizes, &info, sizeof info) == sizeof info)
        tell_size(client);
}

static void read_answer(struct client *client)
{
    char line[64];
    const ssize_t got = read(STDIN_FILENO, line, sizeof line);

    client->asks_about_jobs = false;
    if (got >= 0)
        tell(client, ATTACH_JOBS_ANSWER, got > 0 && (line[0] == 'y' || line[0] == 'Y'));
}

static void serve_keyboard(struct client *client, const struct pollfd *watched)
{
    struct error error;

    switch (keyboard_serve(client->keyboard, watched, client->phase != PHASE_SHOWING, &error)) {
    case KEYBOARD_OUR_KEY:
        ask_view_to_end(client, PHASE_HIDING);
        break;
    case KEYBOARD_INTERRUPT:
        tell(client, ATTACH_SIGNAL, SIGINT);
        break;
    case KEYBOARD_PASTE_FAILED:
        notices_complain(&client->notices, client->view, error.text);
        break;
    case KEYBOARD_GONE:
        hang_up(client);
        break;
    case KEYBOARD_NOTHING:
        notices_age(&client->notices, client->view);
        break;
    }
}

/* One thing a round, since each may change what the others are. */
static int serve(struct client *client, struct error *error)
{
    enum {
        SIGNALS,
        RESIZES,
        CHANNEL,
        VIEW,
        ANSWER,
        KEYBOARD,
    };
    const bool awaits_view = client->view && !client->view_is_done;
    const bool awaits_answer = client->asks_about_jobs && client->phase == PHASE_JOBS;
    struct pollfd watched[KEYBOARD + KEYBOARD_WATCHED] = {
        [SIGNALS] = {client->signals, POLLIN, 0},
        [RESIZES] = {client->resizes, POLLIN, 0},
        [CHANNEL] = {client->channel.fd, POLLIN, 0},
        [VIEW] = {awaits_view ? streams_done_fd(client->view) : -1, POLLIN, 0},
        [ANSWER] = {awaits_answer ? STDIN_FILENO : -1, POLLIN, 0},
    };
    const bool hurried =
        client->phase == PHASE_DRAINING && (client->interrupted || client->given_up);
    const int timeout =
        client->keyboard ? keyboard_prepare(client->keyboard, &watched[KEYBOARD]) : -1;

    if (client->phase == PHASE_DRAINING && !awaits_view) {
        close_output(client);
        return 0;
    }
    const int ready = poll(watched, client->keyboard ? ARRAY_SIZE(watched) : KEYBOARD,
                           hurried ? READER_PATIENCE_MS : timeout);
    if (watched[SIGNALS].revents)
        read_signal(client);
    else if (watched[RESIZES].revents)
        read_resize(client);
    else if (watched[CHANNEL].revents)
        return read_channel(client, error);
    else if (watched[VIEW].revents)
        return on_view_done(client, error);
    else if (watched[ANSWER].revents)
        read_answer(client);
    else if (hurried && ready == 0)
        close_output(client);
    else if (client->keyboard)
        serve_keyboard(client, &watched[KEYBOARD]);
    return 0;
}

int attendance_run(struct attendance *attendance, struct error *error)
{
    struct client client = {
        .attendance = attendance,
        .channel.fd = fd_take(&attendance->socket),
        .signals = terminal_catch_signals(
            (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0}),
        .resizes = terminal_catch_signals((const int[]){SIGWINCH, 0}),
        .input = -1,
    };

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Ctrl-Z is the sandbox's key. */
    signal(SIGTSTP, SIG_IGN);
    attendance->outcome = ATTENDANCE_LOST;
    attendance->prints_on_terminal = isatty(STDOUT_FILENO);
    int result = client.signals < 0 || client.resizes < 0
                     ? error_errno(error, "cannot wait for signals")
                     : console_open(error);
    if (result == 0) {
        while (result == 0 && client.phase != PHASE_DONE)
            result = serve(&client, error);
        streams_free(TAKE(client.view));
        client.phase = PHASE_DONE;
        give_terminal_back(&client);
        await_lines(&client, true);
        console_close();
    }
    attendance->end.at_prompt =
        attendance->outcome == ATTENDANCE_OVER && !client.interrupted && !client.hung_up;
    channel_close(&client.channel);
    fd_close(&client.signals);
    fd_close(&client.resizes);
    fd_close(&client.input);
    cJSON_Delete(client.hello);
    notices_free(&client.notices);
    return result;
}

int attendance_final_status(const struct attendance *attendance, int status, struct error *error)
{
    errno = attendance->output_failure;
    if (!errno || status < 0 || (errno == EIO && attendance->prints_on_terminal))
        return status;
    return errno == EPIPE ? STATUS_SIGNALLED + SIGPIPE
                          : error_errno(error, "cannot write the output");
}
