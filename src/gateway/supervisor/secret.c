#include "gateway/supervisor/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "protocol/gateway.h"
#include "session/reach.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    SECRET_MAX = 16 << 10,
    COMMAND_TIMEOUT_MS = 60000,
    POLL_MS = 10,
    RETRY_MS = 2000, /* a failure stands this long, so that requests cannot make it run in a loop */
    RENEW_AHEAD_MS = 240000,
};

struct waiter {
    secret_handler *handler;
    void *context;
    uint32_t ticket;
    bool flag;
};

struct secret {
    struct session *session;
    const struct secret_source *source; /* NULL for what is read once: a variable, a FIFO */
    struct secret_tool tool;            /* of any command; only a cloud's has more than that */
    char *value;
    bool has_worked;
    struct error failure;
    int64_t renew_ms;   /* from when on a request starts the command... */
    int64_t expires_ms; /* ...and from when on it waits for it */

    pid_t child;
    int pipe;
    int64_t deadline_ms;
    struct buf output;
    struct event *poll;
    struct waiter *waiters;
    size_t waiter_count;
};

/* A token expires while a laptop sleeps too, which clock_ms() does not count. */
static int64_t boot_time_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Takes `output` as the secret. No message quotes it. */
static int adopt(struct secret *secret, const char *from)
{
    AUTO_FREE char *old = TAKE(secret->value);
    AUTO_FREE char *copy = xstrdup(buf_text(&secret->output));
    const size_t mark = text_starts(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    const char *value = text_trim(copy + mark);
    const bool overflowed = secret->output.overflowed;
    const bool has_nul = strlen(buf_text(&secret->output)) < secret->output.length;

    buf_free(&secret->output);
    if (has_nul)
        return error_set(&secret->failure, "%s is not plain text; it must be UTF-8", from);
    if (*value == '\0' && !overflowed)
        return error_set(&secret->failure, "%s holds no secret", from);
    if (overflowed || strpbrk(value, "\r\n"))
        return error_set(&secret->failure, "%s must hold one line of at most 16 KB", from);
    if (!text_equal(old, value))
        session_add_secret(secret->session, value);
    secret->value = xstrdup(value);
    return 0;
}

static bool is_regular(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Only the launch may wait for whoever writes to a FIFO. */
static int read_file(struct secret *secret, bool may_wait)
{
    const char *path = secret->source->file;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (may_wait ? 0 : O_NONBLOCK));

    if (fd >= 0 && (fd_read_all(fd, &secret->output) == 0 || errno == EFBIG))
        return adopt(secret, path);
    error_errno(&secret->failure, "cannot read %s", path);
    buf_free(&secret->output);
    alloc_free(TAKE(secret->value));
    return -1;
}

static struct secret *allocate(struct session *session, const struct secret_source *source)
{
    struct secret *secret = xcalloc(1, sizeof *secret);

    *secret =
        (struct secret){.session = session, .source = source, .pipe = -1, .output.max = SECRET_MAX};
    return secret;
}

static struct secret *checked(struct secret *secret, int result, struct error *error)
{
    if (result == 0)
        return secret;
    *error = secret->failure;
    secret_free(secret);
    return NULL;
}

struct secret *secret_of_value(struct session *session, const char *value, const char *from,
                               struct error *error)
{
    struct secret *secret = allocate(session, NULL);

    buf_add_text(&secret->output, value);
    return checked(secret, adopt(secret, from), error);
}

struct secret *secret_of_variable(struct session *session, const char *name, struct error *error)
{
    AUTO_FREE char *from = xasprintf("the variable %s", name);
    const char *value = getenv(name);

    return secret_of_value(session, value ? value : "", from, error);
}

struct secret *secret_new(struct session *session, const struct secret_source *source,
                          struct error *error)
{
    if (source->value)
        return secret_of_value(session, source->value, "an MCP server's header", error);
    if (source->env)
        return secret_of_variable(session, source->env, error);
    if (source->file && reach_includes(session, source->file, REACH_READ)) {
        error_set(error,
                  "%s is no secret, since it or a link on its way lies in the workspace or in a "
                  "mount; keep it somewhere else",
                  source->file);
        return NULL;
    }
    struct secret *secret = allocate(session, source);
    const int result = source->file ? read_file(secret, true) : 0;
    if (source->file && !is_regular(source->file))
        secret->source = NULL;
    if (!source->file)
        secret->tool.command = &source->command;
    return checked(secret, result, error);
}

struct secret *secret_of_tool(struct session *session, const struct secret_tool *tool)
{
    struct secret *secret = allocate(session, NULL);

    secret->tool = *tool;
    return secret;
}

/*
 * Claude Code tries a 502 again for minutes, which gives the user time to renew a sign-in that has
 * run out. If there never was one, it had better say so at once.
 */
static void hand_over(const struct secret *secret, struct waiter waiter)
{
    const int failure = secret->tool.decode && !secret->has_worked ? 400 : 502;

    waiter.handler(waiter.context, waiter.ticket, waiter.flag, secret->value ? 0 : failure,
                   secret->value ? secret->value : secret->failure.text);
}

static void adopt_output(struct secret *secret)
{
    AUTO_FREE char *from = xasprintf("the output of %s", secret->tool.command->items[0]);
    const int64_t lifetime = secret->source->lifetime;

    if (adopt(secret, from) == 0)
        secret->renew_ms = secret->expires_ms =
            lifetime ? boot_time_ms() + lifetime * 1000 : INT64_MAX;
}

/* A tool may hand out what it has cached until shortly before the end, so half of what is left. */
static void decode_output(struct secret *secret)
{
    int64_t lifetime = 0;
    char *value = secret->tool.decode(secret->session, secret->tool.context,
                                      secret->output.overflowed ? "" : buf_text(&secret->output),
                                      &lifetime, &secret->failure);

    if (!value)
        return;
    const int64_t left_ms = lifetime > RETRY_MS / 1000 ? lifetime * 1000 : RETRY_MS;

    alloc_free(secret->value);
    secret->value = value;
    secret->has_worked = true;
    secret->expires_ms = boot_time_ms() + left_ms;
    secret->renew_ms = secret->expires_ms - MIN(left_ms / 2, RENEW_AHEAD_MS);
}

static void end_command(struct secret *secret)
{
    if (secret->child > 0) {
        kill(-secret->child, SIGKILL);
        process_wait(secret->child);
    }
    secret->child = 0;
    fd_close(&secret->pipe);
    if (secret->poll)
        event_free(TAKE(secret->poll));
}

/* Its exit decides, not the pipe's end: a helper may leave an agent running that holds the pipe. */
static void on_poll(evutil_socket_t fd, short what, void *context)
{
    struct secret *secret = context;
    const char *program = secret->tool.command->items[0];
    int status = 0;
    const bool exited = waitpid(secret->child, &status, WNOHANG) == secret->child;

    (void)fd;
    (void)what;
    fd_read_all(secret->pipe, &secret->output); /* what has come so far */
    if (exited)
        secret->child = 0;
    else if (clock_ms() < secret->deadline_ms && !secret->output.overflowed)
        return;

    end_command(secret);
    secret->renew_ms = boot_time_ms() + RETRY_MS;
    if (!exited && !secret->output.overflowed)
        error_set(&secret->failure, "%s took over a minute", program);
    else if (status != 0)
        error_set(&secret->failure, "%s failed with status %d; %s", program, process_status(status),
                  secret->tool.advice ? secret->tool.advice : "run it on the host to see why");
    else if (secret->tool.decode)
        decode_output(secret);
    else
        adopt_output(secret);
    buf_free(&secret->output);
    for (size_t i = 0; i < secret->waiter_count; i++)
        hand_over(secret, secret->waiters[i]);
    secret->waiter_count = 0;
}

static void start_command(struct secret *secret)
{
    const struct timeval interval = clock_interval(POLL_MS);
    const char *name = secret->tool.command->items[0];
    AUTO_FREE char *program =
        strchr(name, '/') ? xstrdup(name)
                          : reach_find_safe_program(secret->session, name, &secret->failure);
    int ends[2];

    secret->renew_ms = boot_time_ms() + RETRY_MS;
    if (!program)
        return;
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_errno(&secret->failure, "cannot make a pipe");
        return;
    }
    /* Not in the workspace, where the sandbox could have planted what the command loads. */
    const struct process_options options = {
        .argv = strv_array(secret->tool.command),
        .program = program,
        .env = secret->tool.environment ? strv_array(secret->tool.environment) : NULL,
        .folder = "/",
        .fds = (const int[]){-1, ends[1]},
        .fd_count = 2,
    };
    secret->child = process_start(&options, &secret->failure);
    secret->pipe = ends[0];
    close(ends[1]);
    if (secret->child < 0) {
        end_command(secret);
        return;
    }
    fd_set_nonblocking(secret->pipe);
    secret->deadline_ms = clock_ms() + COMMAND_TIMEOUT_MS;
    secret->poll = event_new(secret->session->loop, -1, EV_PERSIST, on_poll, secret);
    if (!secret->poll)
        alloc_fail();
    event_add(secret->poll, &interval);
}

void secret_prefetch(struct secret *secret)
{
    const int64_t now = boot_time_ms();

    if (!secret->tool.command)
        return;
    if (now >= secret->expires_ms)
        alloc_free(TAKE(secret->value));
    if (!secret->child && now >= secret->renew_ms)
        start_command(secret);
}

void secret_get(struct secret *secret, secret_handler *handler, void *context, uint32_t ticket,
                bool flag)
{
    const struct waiter waiter = {handler, context, ticket, flag};

    if (secret->source && secret->source->file)
        read_file(secret, false);
    secret_prefetch(secret);

    if (secret->value || !secret->child) {
        hand_over(secret, waiter);
    } else if (secret->waiter_count == GATEWAY_CLIENTS_MAX) {
        handler(context, ticket, flag, 502, "too many requests wait for it");
    } else {
        secret->waiters = xreallocarray(secret->waiters, secret->waiter_count + 1, sizeof waiter);
        secret->waiters[secret->waiter_count++] = waiter;
    }
}

void secret_free(struct secret *secret)
{
    if (!secret)
        return;
    end_command(secret);
    buf_free(&secret->output);
    alloc_free(secret->value);
    free(secret->waiters);
    free(secret);
}
