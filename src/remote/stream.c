#include "remote/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "mux/mux.h"
#include "protocol/async_channel.h"

enum {
    RETRY_AT_FIRST_MS = 100,
    RETRY_MAX_MS = 5000,
    REASONS_TOLD_MAX = 3,
};

/* Only its thread touches an attempt, until `done` is written. */
struct attempt {
    pthread_t thread;
    int done;
    int result;
    struct remote_transport transport;
    struct error failure;
};

struct remote_stream {
    struct remote_options options;
    pid_t mux;
    struct async_channel *control; /* NULL once we have given up */
    bool is_missed;                /* its loss has been told of */
    int64_t round_trip_us;

    struct event *deadline;
    struct event *retry;
    int64_t retry_ms;
    struct error last_failure; /* of a redial since this drop */
    unsigned reasons_told;
    struct attempt attempt;
    struct event *attempted; /* while the thread runs */
};

static void fail(struct remote_stream *stream, const char *format, ...) PRINTF_LIKE(2, 3);

static void fail(struct remote_stream *stream, const char *format, ...)
{
    const struct remote_handlers *handlers = &stream->options.handlers;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    remote_stream_give_up(stream);
    handlers->on_failure(handlers->context, reason);
}

static void retry_later(struct remote_stream *stream)
{
    loop_arm(stream->retry, stream->retry_ms);
    stream->retry_ms = MIN(MAX(2 * stream->retry_ms, RETRY_AT_FIRST_MS), RETRY_MAX_MS);
}

static void take_redial_failure(struct remote_stream *stream, const char *reason)
{
    const struct remote_handlers *handlers = &stream->options.handlers;
    const bool is_new = !text_equal(reason, stream->last_failure.text);

    error_set(&stream->last_failure, "%s", reason);
    retry_later(stream);
    if (is_new && stream->reasons_told++ < REASONS_TOLD_MAX)
        handlers->on_redial_failure(handlers->context, reason);
}

/* The engine answers again, but has no sidecar any more. */
static void find_gone(struct remote_stream *stream)
{
    stream->is_missed = false;
    fail(stream, "its sidecar has ended: the engine stopped it, or the link was down for too long");
}

static void on_attempted(evutil_socket_t done, short what, void *context)
{
    struct remote_stream *stream = context;
    struct attempt *attempt = &stream->attempt;

    (void)what;
    eventfd_read(done, &(eventfd_t){0});
    pthread_join(attempt->thread, NULL);
    loop_forget(&stream->attempted);
    if (attempt->result == 0)
        remote_stream_connect(stream, attempt->transport);
    else if (stream->control && attempt->failure.code == ENOENT)
        find_gone(stream);
    else if (stream->control && attempt->failure.code == ESHUTDOWN)
        fail(stream, "%s", attempt->failure.text);
    else if (stream->control)
        take_redial_failure(stream, attempt->failure.text);
}

static void *dial(void *context)
{
    struct remote_stream *stream = context;
    struct attempt *attempt = &stream->attempt;

    attempt->result = stream->options.driver->dial(stream->options.driver_state,
                                                   &attempt->transport, &attempt->failure);
    eventfd_write(attempt->done, 1);
    return NULL;
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
    struct remote_stream *stream = context;

    (void)fd, (void)what;
    if (stream->attempted)
        return;
    if (thread_start(&stream->attempt.thread, dial, stream) < 0)
        retry_later(stream);
    else
        stream->attempted =
            loop_watch(stream->options.loop, stream->attempt.done, EV_READ, on_attempted, stream);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    struct remote_stream *stream = context;

    (void)fd, (void)what;
    fail(stream, "the link to the engine was down for %s (engine.link_timeout)%s%s",
         units_duration(stream->options.link_timeout_s).text,
         *stream->last_failure.text ? ": " : "", stream->last_failure.text);
}

static void on_up(struct remote_stream *stream, uint32_t round_trip_us)
{
    const struct remote_handlers *handlers = &stream->options.handlers;
    const bool was_missed = stream->is_missed;

    stream->is_missed = false;
    stream->round_trip_us = round_trip_us;
    event_del(stream->deadline);
    if (was_missed)
        handlers->on_link(handlers->context, NULL);
}

static void on_down(struct remote_stream *stream, const char *loss)
{
    const struct remote_handlers *handlers = &stream->options.handlers;

    if (!stream->round_trip_us) {
        fail(stream, "the sidecar did not answer: %s", loss);
        return;
    }
    if (stream->is_missed) {
        take_redial_failure(stream, loss);
        return;
    }
    stream->is_missed = true;
    stream->retry_ms = 0;
    stream->last_failure = (struct error){0};
    stream->reasons_told = 0;
    retry_later(stream);
    loop_arm(stream->deadline, stream->options.link_timeout_s * 1000);
    handlers->on_link(handlers->context, loss);
}

static bool on_message(void *context, struct channel_message *message)
{
    struct remote_stream *stream = context;
    struct reader payload = reader_over(message->payload, message->length);

    if (message->type == MUX_UP)
        on_up(stream, reader_u32(&payload));
    else if (message->type == MUX_DOWN)
        on_down(stream, reader_string(&payload));
    else
        fail(stream, "the sidecar broke the protocol: %s", reader_string(&payload));
    return true;
}

static void on_close(void *context, bool orderly)
{
    (void)orderly;
    fail(context, "the stream to its sidecar has ended");
}

/* The child has a session of its own, and outlives us long enough to tell the sidecar so. */
static int start_mux(struct remote_stream *stream, int *root, struct error *error)
{
    int control[2], first[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int its_control = control[1];
    stream->control =
        async_channel_new(stream->options.loop, control[0],
                          &(struct async_channel_handlers){on_message, on_close, stream});
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, first) < 0)
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int our_root = first[0], its_root = first[1];
    const int fds[] = {its_control, its_root};
    const struct process_options options = {.program = "/proc/self/exe",
                                            .argv = WORDS("claude-sandbox", "mux"),
                                            .env = (const char *const[]){NULL},
                                            .folder = "/",
                                            .fds = fds,
                                            .fd_count = ARRAY_SIZE(fds)};
    stream->mux = process_start(&options, error);
    if (stream->mux < 0)
        return error_prefix(error, "cannot start the stream's process");
    *root = fd_take(&our_root);
    return 0;
}

struct remote_stream *remote_stream_new(const struct remote_options *options, int *root,
                                        struct error *error)
{
    struct remote_stream *stream = xcalloc(1, sizeof *stream);

    stream->options = *options;
    stream->deadline = loop_timer(options->loop, on_deadline, stream);
    stream->retry = loop_timer(options->loop, on_retry, stream);
    stream->attempt.done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stream->attempt.done < 0)
        error_errno(error, "cannot open the stream");
    else if (start_mux(stream, root, error) == 0)
        return stream;
    remote_stream_free(stream);
    return NULL;
}

void remote_stream_connect(struct remote_stream *stream, struct remote_transport transport)
{
    AUTO_BUF struct buf framed = {0};

    buf_add_u32(&framed, transport.framed);
    if (stream->control) {
        async_channel_send(stream->control, MUX_OUTPUT, NULL, 0,
                           fcntl(transport.socket, F_DUPFD_CLOEXEC, 0));
        async_channel_send(stream->control, MUX_INPUT, framed.data, framed.length,
                           fd_take(&transport.socket));
    }
    fd_close(&transport.socket);
}

void remote_stream_give_up(struct remote_stream *stream)
{
    async_channel_free(TAKE(stream->control));
    event_del(stream->deadline);
    event_del(stream->retry);
}

void remote_stream_free(struct remote_stream *stream)
{
    if (!stream)
        return;
    remote_stream_give_up(stream);
    loop_forget(&stream->deadline);
    loop_forget(&stream->retry);
    if (stream->mux > 0)
        waitpid(stream->mux, NULL, WNOHANG);
    /* A dial into a dead link may take minutes, and we are about to exit: it keeps what it uses. */
    if (stream->attempted) {
        loop_forget(&stream->attempted);
        if (pthread_tryjoin_np(stream->attempt.thread, NULL) != 0)
            return;
    }
    stream->options.driver->free(stream->options.driver_state);
    fd_close(&stream->attempt.done);
    free(stream);
}

bool remote_stream_is_missed(const struct remote_stream *stream)
{
    return stream->is_missed;
}

int64_t remote_stream_round_trip_us(const struct remote_stream *stream)
{
    return stream->round_trip_us;
}
