#include "supervisor/exec_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/file.h"
#include "base/say.h"
#include "base/status.h"
#include "base/text.h"
#include "protocol/channel.h"
#include "protocol/init.h"
#include "supervisor/control_client.h"
#include "supervisor/idle.h"
#include "terminal/streams.h"
#include "terminal/takeover.h"
#include "terminal/terminal.h"

enum {
    COMPLAINT_MAX = 4096,
    /* How long a job that the program leaves behind may still write. The second is Docker's. */
    TERMINAL_LINGER_MS = 200,
    PIPE_LINGER_MS = 2000,
    /* See await_output_under_way(). */
    ROUND_GAP_MS = 10,
    QUIET_ROUNDS = 2,
    OPEN_ROUNDS_MAX = 32,
    UNDER_WAY_MAX = 80 << 20,
};

struct program {
    const struct exec_request *request;
    struct channel init;
    int input; /* our ends of its streams; on a terminal, `output` alone */
    int output;
    int errors;
    bool exited;
    bool resized; /* and init has yet to be told */
};

static void program_free(struct program *program)
{
    channel_close(&program->init);
    fd_close(&program->input);
    fd_close(&program->output);
    fd_close(&program->errors);
}

static void add_list(struct buf *out, const struct strv *list)
{
    buf_add_u32(out, (uint32_t)list->count);
    STRV_FOREACH(text, list)
        buf_add_string(out, text);
}

static void add_size(struct buf *out, struct winsize size)
{
    buf_add_u16(out, size.ws_row);
    buf_add_u16(out, size.ws_col);
}

static void encode_request(const struct exec_request *request, struct buf *out)
{
    add_size(out, request->terminal ? terminal_size() : (struct winsize){0});
    buf_add_u32(out, request->users_home ? SHELL_USERS_HOME : 0);
    buf_add_string(out, request->user ? request->user : "");
    buf_add_string(out, request->folder ? request->folder : "");
    add_list(out, request->groups);
    add_list(out, request->variables);
    add_list(out, request->command);
}

/* The supervisor sees no variable but those that it must keep out of the logs. */
static cJSON *name_secrets(const struct strv *variables)
{
    cJSON *call = cJSON_CreateObject();
    AUTO_STRV struct strv secrets = {0};

    STRV_FOREACH(variable, variables) {
        AUTO_FREE char *name = NULL;
        const char *value = text_cut(variable, '=', &name);
        if (value && text_names_a_secret(name))
            strv_add(&secrets, value);
    }
    json_set_texts(call, "secrets", strv_array(&secrets));
    return call;
}

static int ask(struct program *program, const char *session, struct error *error)
{
    AUTO_JSON cJSON *call = name_secrets(program->request->variables);
    AUTO_BUF struct buf request = {.max = CHANNEL_PAYLOAD_MAX};
    int ends[2];

    encode_request(program->request, &request);
    if (request.overflowed)
        return error_set(error, "the command and its variables are too long; put them in a script");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    program->init.fd = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    AUTO_JSON cJSON *reply = control_call_with_fd(session, "exec", call, theirs, error);
    if (!reply)
        return -1;
    fd_close(&theirs);
    /* If init has hung up, its reason is there to be read. */
    channel_send(&program->init, WIRE_SHELL_OPEN, request.data, request.length, -1);
    return 0;
}

static int complain(const struct channel_message *message, struct error *error)
{
    struct reader payload = reader_over(message->payload, message->length);

    return error_set(error, "%s",
                     message->type == WIRE_FAILED ? reader_string(&payload)
                                                  : "the session has ended");
}

/* From a remote sandbox, a socket stands in for each pipe and terminal. */
static bool is_stand_in(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
}

/* With no time limit: the link may be down for a while, and the session's end ends the channel. */
static int receive_stream(struct channel *init, bool terminal, int *stream, struct error *error)
{
    struct channel_message message = {.fd = -1};
    struct stat status;

    channel_receive(init, &message, -1);
    *stream = message.fd;
    if (message.type != WIRE_SHELL_STREAM)
        return complain(&message, error);
    if (is_stand_in(*stream))
        return 0;
    if (terminal ? !isatty(*stream) : fstat(*stream, &status) < 0 || !S_ISFIFO(status.st_mode))
        return error_set(error, "init sent something that it never should");
    return 0;
}

static int receive_streams(struct program *program, struct error *error)
{
    struct channel *init = &program->init;

    if (program->request->terminal)
        return receive_stream(init, true, &program->output, error);
    if (receive_stream(init, false, &program->input, error) < 0 ||
        receive_stream(init, false, &program->output, error) < 0)
        return -1;
    return receive_stream(init, false, &program->errors, error);
}

static int take_status(struct program *program, struct channel_message *message,
                       struct error *error)
{
    struct reader payload = reader_over(message->payload, message->length);

    fd_close(&message->fd);
    program->exited = true;
    if (message->type == WIRE_SHELL_EXIT)
        return (uint8_t)reader_u32(&payload);
    if (message->type != WIRE_FAILED && program->request->independent)
        return STATUS_SIGNALLED + SIGKILL;
    return complain(message, error);
}

/* Returns 0 once the program runs, and so is on record. Else its status, with the reason said. */
static int await_start(struct program *program, struct error *error)
{
    AUTO_BUF struct buf complaint = {.max = COMPLAINT_MAX};
    AUTO_CLOSE int complaints = -1;
    struct channel_message message = {.fd = -1};

    if (receive_stream(&program->init, false, &complaints, error) < 0)
        return -1;
    fd_read_all(complaints, &complaint);
    if (complaint.length == 0)
        return 0;
    say("%s", complaint.data);
    channel_receive(&program->init, &message, -1);
    return take_status(program, &message, error);
}

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static struct streams *open_streams(struct program *program, bool clipboard, struct error *error)
{
    const struct exec_request *request = program->request;
    const struct streams_options options = {
        .input = request->input && request->terminal ? duplicate(program->output)
                                                     : fd_take(&program->input),
        .output = duplicate(program->output),
        .errors = duplicate(program->errors),
        .terminal = request->terminal,
        .interactive = request->terminal && request->input,
        .clipboard = clipboard,
        .text = agent_is_command(request->command),
        .resume_arguments = request->resume_arguments,
    };

    return streams_start(&options, error);
}

/* Returns the status with which a signal ends us, or 0. */
static int take_signal(struct program *program, int signals)
{
    struct signalfd_siginfo signal;

    if (read(signals, &signal, sizeof signal) != sizeof signal)
        return 0;
    if (signal.ssi_signo != SIGWINCH)
        return STATUS_SIGNALLED + (int)signal.ssi_signo;
    program->resized = program->request->terminal;
    return 0;
}

/* When the channel has room. One message then stands for all the changes while it had none. */
static void send_size(struct program *program)
{
    AUTO_BUF struct buf payload = {0};

    program->resized = false;
    add_size(&payload, terminal_size());
    channel_send(&program->init, WIRE_SHELL_RESIZE, payload.data, payload.length, -1);
}

/* Until the program exits, a signal ends us, or its output can go nowhere. */
static int attend(struct program *program, const struct streams *streams, int signals,
                  struct error *error)
{
    struct pollfd watched[] = {{.fd = program->init.fd, .events = POLLIN},
                               {.fd = signals, .events = POLLIN},
                               {.fd = streams_done_fd(streams), .events = POLLIN}};
    struct channel_message message = {.fd = -1};

    while (channel_next(&program->init, &message) == PARSE_INCOMPLETE) {
        watched[0].events = program->resized ? POLLIN | POLLOUT : POLLIN;
        poll(watched, ARRAY_SIZE(watched), -1);
        const int status = watched[1].revents ? take_signal(program, signals) : 0;
        if (status || streams_failure(streams))
            return status;
        if (watched[2].revents)
            watched[2].fd = -1;
        if (watched[0].revents & POLLOUT)
            send_size(program);
        if (watched[0].revents && channel_fill(&program->init) <= 0)
            break;
    }
    return take_status(program, &message, error);
}

/* The wait for the last output of a program that has exited. */
struct ending {
    struct program *program;
    struct streams *streams;
    int signals;
    int status; /* with which a signal has ended us */
    bool over;
};

/* Waits once, and also for `fd` unless that is -1. Returns whether `fd` is readable. */
static bool ending_wait(struct ending *ending, int fd, int timeout_ms)
{
    struct pollfd watched[] = {{.fd = streams_done_fd(ending->streams), .events = POLLIN},
                               {.fd = ending->signals, .events = POLLIN},
                               {.fd = fd, .events = POLLIN}};

    if (ending->over)
        return false;
    poll(watched, ARRAY_SIZE(watched), timeout_ms);
    ending->status = watched[1].revents ? take_signal(ending->program, ending->signals) : 0;
    ending->over = ending->status || watched[0].revents;
    return watched[2].revents;
}

/* False if the output has ended first, or the session. */
static bool make_round_trip(struct ending *ending)
{
    struct channel *init = &ending->program->init;
    struct channel_message message = {.fd = -1};

    if (channel_send(init, WIRE_SHELL_PING, NULL, 0, -1) < 0)
        return false;
    while (!ending->over && channel_next(init, &message) == PARSE_INCOMPLETE) {
        if (ending_wait(ending, init->fd, -1) && channel_fill(init) <= 0)
            return false;
    }
    fd_close(&message.fd);
    return !ending->over;
}

static bool has_unread_output(const struct program *program)
{
    int output = 0, errors = 0;

    ioctl(program->output, FIONREAD, &output);
    ioctl(program->errors, FIONREAD, &errors);
    return output > 0 || errors > 0;
}

/*
 * A remote program's status can overtake its output, and no length of time says that the rest has
 * come: the link may be slow, or down. Nor can we wait for the end of the output, which a job may
 * keep open. So we count round trips to init that begin with nothing left to read here. Each
 * brings some of what is still over there, so quiet ones mean that it has all come. If a job goes
 * on writing, enough of them have emptied a pipe, or enough bytes every window of the mux.
 */
static void await_output_under_way(struct ending *ending)
{
    const uint64_t limit = streams_output_count(ending->streams) + UNDER_WAY_MAX;

    for (int quiet = 0, open = 0; quiet < QUIET_ROUNDS && open < OPEN_ROUNDS_MAX;) {
        const bool is_open = !has_unread_output(ending->program);
        const uint64_t before = streams_output_count(ending->streams);

        if (before > limit || !make_round_trip(ending))
            return;
        ending_wait(ending, -1, ROUND_GAP_MS);
        const bool is_quiet = is_open && !has_unread_output(ending->program) &&
                              streams_output_count(ending->streams) == before;
        quiet = is_quiet ? quiet + 1 : 0;
        open += is_open;
    }
}

/* Returns as take_signal() does. */
static int await_output(struct program *program, struct streams *streams, int signals)
{
    struct ending ending = {.program = program, .streams = streams, .signals = signals};

    ending_wait(&ending, -1, program->request->terminal ? TERMINAL_LINGER_MS : PIPE_LINGER_MS);
    if (!ending.over && is_stand_in(program->output))
        await_output_under_way(&ending);
    streams_finish(streams);
    while (!ending.over)
        ending_wait(&ending, -1, -1);
    return ending.status;
}

_Noreturn static void discard_output(const struct program *program)
{
    struct pollfd outputs[] = {{.fd = STDOUT_FILENO, .events = POLLIN},
                               {.fd = STDERR_FILENO, .events = POLLIN}};
    static char chunk[1 << 16];
    sigset_t none;

    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(program->output, STDOUT_FILENO);
    dup2(program->errors < 0 ? program->output : program->errors, STDERR_FILENO);
    close(STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    /* So that the caller's folder can be unmounted. */
    if (chdir("/") < 0)
        _exit(STATUS_ERROR);
    if (program->errors < 0)
        outputs[1].fd = -1;
    while (outputs[0].fd >= 0 || outputs[1].fd >= 0) {
        poll(outputs, ARRAY_SIZE(outputs), -1);
        for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
            if (outputs[i].revents && read(outputs[i].fd, chunk, sizeof chunk) <= 0)
                outputs[i].fd = -1;
        }
    }
    _exit(0);
}

static bool has_writer(int fd)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd}, 1, 0) == 0;
}

/*
 * What still runs would die at its next write, or with its terminal. So a child of ours stays to
 * read, as the engine would. It ends with the last writer, and so at the latest with the sandbox.
 */
static int leave_running(const struct program *program, struct error *error)
{
    if (!has_writer(program->output) && !has_writer(program->errors))
        return 0;
    const pid_t reader = fork();
    if (reader == 0)
        discard_output(program);
    return reader < 0 ? error_errno(error, "cannot leave the program running") : 0;
}

static int carry_streams(struct program *program, bool clipboard, struct error *error)
{
    const struct exec_request *request = program->request;
    struct streams *streams = open_streams(program, clipboard, error);

    if (!streams)
        return -1;
    AUTO_CLOSE int signals =
        terminal_catch_signals((const int[]){SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0});
    /* The size may have changed since the request, while nothing listened. */
    if (request->terminal)
        raise(SIGWINCH);
    if (request->terminal && request->input)
        terminal_make_raw();
    streams_begin_input(streams);
    const int status = attend(program, streams, signals, error);
    const int interrupted = program->exited ? await_output(program, streams, signals) : 0;
    const int failure = streams_failure(streams);
    streams_free(streams);
    if (terminal_is_raw() && terminal_is_present() && streams_have_disturbed_terminal())
        takeover_for_shell(signals);
    terminal_restore();

    errno = failure;
    if (failure)
        return failure == EPIPE ? STATUS_SIGNALLED + SIGPIPE
                                : error_errno(error, "cannot write the output");
    if (request->independent && !(request->terminal && request->input) &&
        leave_running(program, error) < 0)
        return -1;
    return interrupted ? interrupted : status;
}

int exec_client_run(const char *session, const struct exec_request *request, struct error *error)
{
    __attribute__((cleanup(program_free))) struct program program = {
        .request = request, .init.fd = -1, .input = -1, .output = -1, .errors = -1};
    struct error ignored;

    if (request->terminal && request->input && !request->detached)
        terminal_await_foreground();
    AUTO_JSON cJSON *facts = control_call(session, "status", NULL, error);
    if (!facts)
        return -1;
    if (json_integer(facts, "protocol") != WIRE_VERSION)
        return error_set(error,
                         "session %s was started by another version of claude-sandbox; end "
                         "it, and start it with this one",
                         session);
    if (ask(&program, session, error) < 0 || receive_streams(&program, error) < 0)
        return -1;
    if (!request->input)
        fd_close(&program.input);
    int status = await_start(&program, error);
    if (status != 0)
        return status;
    if (request->detached)
        return leave_running(&program, error);

    AUTO_CLOSE int presence = idle_hold_off(session);
    status = carry_streams(&program, json_flag(facts, "clipboard"), error);
    /* If the session has ended meanwhile, that has brought the command's files back too. */
    if (status >= 0 && status < STATUS_SIGNALLED)
        cJSON_Delete(control_call(session, "flush", NULL, &ignored));
    return status;
}
