#include "engine/switchboard.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"
#include "engine/bridge.h"
#include "engine/complaints.h"
#include "engine/pump.h"

#define PING "HEAD /_ping HTTP/1.1\r\nHost: docker\r\n\r\n"

enum {
    SPARE_LINES = 3,
    SPARE_LIFETIME_MS = 10000,
    SILENCE_MS = 3000,  /* after which the link is in doubt */
    PATIENCE_MS = 2000, /* with one attempt, before the next joins it */
    ATTEMPTS_MAX = 4,
    RACE_MS = DIALER_CONNECT_TIMEOUT_S * 1000,
    FAREWELL_MS = 1000, /* for a line to pass on its last bytes and end */
    DRAIN_MS = 5000,
    DRAIN_POLL_MS = 2,
    PONG_MAX = 4096,
    COMPLAINT_MAX = 600,
};

struct client {
    LIST_ENTRY(client) list;
    struct switchboard *switchboard;
    int fd;
    struct line line;
    bool has_line;
};

struct switchboard {
    const struct dialer *dialer;
    const char *address;
    _Atomic int64_t heard_ms;
    _Atomic unsigned route; /* the last that is known to have worked */
    _Atomic unsigned routes;

    /* Only the first thread uses these. */
    int64_t started_ms; /* 0 before the first client */
    struct line spares[SPARE_LINES];
    size_t spare_count;

    pthread_mutex_t lock;
    LIST_HEAD(, client) clients;
};

/* A line that could not be dialled is one that has ended. */
static struct line line_dial(const struct dialer *dialer, unsigned route)
{
    struct line line = {.fd = -1, .complaints = complaints_open()};
    int ends[2];

    if (line.complaints < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return line;
    line.fd = ends[0];
    fd_set_nonblocking(line.fd);
    line.carrier = dialer->dial(dialer, route, ends[1], line.complaints);
    close(ends[1]);
    return line;
}

static void line_close(struct line *line)
{
    fd_close(&line->fd);
    fd_close(&line->complaints);
    if (line->carrier > 0) {
        kill(-line->carrier, SIGKILL);
        process_wait(line->carrier);
    }
    line->carrier = 0;
}

/* The engine hangs up in turn when it has read to the end, so nothing that was sent is lost. */
static void line_finish(struct line *line)
{
    const int64_t deadline = clock_ms() + FAREWELL_MS;
    char unread[4096];

    shutdown(line->fd, SHUT_WR);
    for (int64_t left = FAREWELL_MS; left > 0 && line->fd >= 0; left = deadline - clock_ms()) {
        if (poll(&(struct pollfd){.fd = line->fd, .events = POLLIN}, 1, (int)left) <= 0 ||
            read(line->fd, unread, sizeof unread) <= 0)
            break;
    }
    line_close(line);
}

static void line_explain(const struct line *line, struct error *error)
{
    AUTO_STRV struct strv lines = {0};

    complaints_read(line->complaints, &lines);
    AUTO_FREE char *said = strv_join(&lines, " ");
    said[strnlen(said, COMPLAINT_MAX)] = '\0';
    if (!*said)
        error_set(error, "it hung up without an answer; check that it runs there");
    else if (line->carrier > 0 && strstr(said, "Permission denied ("))
        error_set(error,
                  "ssh says \"%s\"; it cannot ask for a passphrase or a code now, so give your "
                  "key to the agent with `ssh-add`",
                  said);
    else if (line->carrier > 0)
        error_set(error, "ssh says \"%s\"; `docker version` must work for that user there", said);
    else
        error_set(error, "%s", said);
}

struct attempt {
    struct line line;
    unsigned route;
    struct buf pong;
};

static void attempt_start(struct attempt *attempt, const struct dialer *dialer, unsigned route)
{
    *attempt = (struct attempt){line_dial(dialer, route), route, {.max = PONG_MAX}};
    fd_write_all(attempt->line.fd, PING, strlen(PING));
}

/* Returns whether the answer is complete. An attempt that has failed is closed. */
static bool attempt_read(struct attempt *attempt, struct error *error)
{
    if (fd_read_some(attempt->line.fd, &attempt->pong) > 0 && !attempt->pong.overflowed)
        return text_ends(buf_text(&attempt->pong), "\r\n\r\n");
    line_explain(&attempt->line, error);
    line_close(&attempt->line);
    return false;
}

/* Returns the first that answers; or NULL when all have failed, time is up or the client has left.
 */
static struct attempt *race(const struct client *client, struct attempt *attempts, size_t *count,
                            struct error *error)
{
    struct switchboard *switchboard = client->switchboard;
    const int64_t start = clock_ms();

    error_set(error, "it does not answer; check the network");
    for (int64_t elapsed = 0; elapsed < RACE_MS; elapsed = clock_ms() - start) {
        struct pollfd watched[1 + ATTEMPTS_MAX] = {{.fd = client->fd}};
        bool any_left = false;

        if (*count < ATTEMPTS_MAX && elapsed >= (int64_t)*count * PATIENCE_MS) {
            attempt_start(&attempts[*count], switchboard->dialer,
                          *count ? ++switchboard->routes : switchboard->route);
            ++*count;
        }
        for (size_t i = 0; i < *count; i++) {
            watched[1 + i] = (struct pollfd){.fd = attempts[i].line.fd, .events = POLLIN};
            any_left |= attempts[i].line.fd >= 0;
        }
        if (!any_left ||
            poll(watched, 1 + *count, PATIENCE_MS - (int)(elapsed % PATIENCE_MS)) < 0 ||
            watched[0].revents)
            break;
        for (size_t i = 0; i < *count; i++) {
            if (watched[1 + i].revents && attempt_read(&attempts[i], error))
                return &attempts[i];
        }
    }
    return NULL;
}

static bool find_working_line(struct client *client, struct error *error)
{
    struct attempt attempts[ATTEMPTS_MAX];
    size_t count = 0;
    const struct attempt *winner = race(client, attempts, &count, error);

    if (winner) {
        client->line = winner->line;
        client->switchboard->route = winner->route;
    }
    for (size_t i = 0; i < count; i++) {
        if (&attempts[i] != winner)
            line_close(&attempts[i].line);
        buf_free(&attempts[i].pong);
    }
    return winner != NULL;
}

/* In HTTP, so that every kind of client shows the cause. */
static void report(const struct client *client, struct error *error)
{
    AUTO_JSON cJSON *body = cJSON_CreateObject();

    error_prefix(error, "cannot reach the engine at %s", client->switchboard->address);
    json_set_text(body, "message", error->text);
    AUTO_FREE char *json = json_print(body);
    AUTO_FREE char *reply =
        xasprintf("HTTP/1.1 %d Unreachable\r\nContent-Type: application/json\r\n"
                  "Content-Length: %zu\r\nConnection: close\r\n\r\n%s\n",
                  BRIDGE_UNREACHABLE, strlen(json) + 1, json);
    fd_write_all(client->fd, reply, strlen(reply));
    /* It would not read the reply if its request could not be sent. */
    line_finish(&(struct line){.fd = dup(client->fd), .complaints = -1});
}

static void *attend(void *context)
{
    AUTO_FREE struct client *client = context;
    struct switchboard *switchboard = client->switchboard;
    struct error error;

    if (client->has_line || find_working_line(client, &error)) {
        const struct socket_pump pump = {client->fd, client->line.fd, NULL, &switchboard->heard_ms};

        if (client->line.fd < 0 || !pump_run(&pump)) {
            line_explain(&client->line, &error);
            report(client, &error);
        }
        shutdown(client->fd, SHUT_RDWR);
        line_finish(&client->line);
    } else {
        report(client, &error);
    }
    pthread_mutex_lock(&switchboard->lock);
    LIST_REMOVE(client, list);
    pthread_mutex_unlock(&switchboard->lock);
    fd_close(&client->fd);
    return NULL;
}

struct switchboard *switchboard_new(const struct dialer *dialer, const char *address)
{
    struct switchboard *switchboard = xcalloc(1, sizeof *switchboard);

    switchboard->dialer = dialer;
    switchboard->address = address;
    pthread_mutex_init(&switchboard->lock, NULL);
    return switchboard;
}

/* A spare that has something to read has ended. */
static struct line take_line(struct switchboard *switchboard)
{
    while (switchboard->spare_count > 0) {
        struct line spare = switchboard->spares[--switchboard->spare_count];

        if (!fd_is_ready(spare.fd))
            return spare;
        line_close(&spare);
    }
    return line_dial(switchboard->dialer, switchboard->route);
}

void switchboard_serve(struct switchboard *switchboard, int fd)
{
    struct client *client = xcalloc(1, sizeof *client);
    const bool is_first = switchboard->started_ms == 0;
    pthread_t thread;

    *client = (struct client){.switchboard = switchboard, .fd = fd};
    fd_set_nonblocking(fd);
    client->has_line = is_first || clock_ms() - switchboard->heard_ms < SILENCE_MS;
    if (client->has_line)
        client->line = take_line(switchboard);
    pthread_mutex_lock(&switchboard->lock);
    LIST_INSERT_HEAD(&switchboard->clients, client, list);
    pthread_mutex_unlock(&switchboard->lock);
    if (thread_start(&thread, attend, client) < 0)
        alloc_fail();
    pthread_detach(thread);

    if (!is_first)
        return;
    switchboard->started_ms = clock_ms();
    while (switchboard->spare_count < SPARE_LINES)
        switchboard->spares[switchboard->spare_count++] = line_dial(switchboard->dialer, 0);
}

static void close_spares(struct switchboard *switchboard)
{
    while (switchboard->spare_count > 0)
        line_close(&switchboard->spares[--switchboard->spare_count]);
}

int switchboard_tidy(struct switchboard *switchboard)
{
    const int64_t left = switchboard->started_ms + SPARE_LIFETIME_MS - clock_ms();

    if (left <= 0 || switchboard->route != 0)
        close_spares(switchboard);
    return switchboard->spare_count > 0 ? (int)left : -1;
}

void switchboard_drain(struct switchboard *switchboard)
{
    const int64_t deadline = clock_ms() + DRAIN_MS;
    const struct client *client;

    close_spares(switchboard);
    for (bool busy = true; busy; poll(NULL, 0, busy ? DRAIN_POLL_MS : 0)) {
        pthread_mutex_lock(&switchboard->lock);
        busy = !LIST_EMPTY(&switchboard->clients);
        /* To its thread that is a client that has gone, for which it waits only so long. */
        LIST_FOREACH(client, &switchboard->clients, list) {
            if (clock_ms() > deadline)
                shutdown(client->fd, SHUT_RDWR);
        }
        pthread_mutex_unlock(&switchboard->lock);
    }
}
