#include "monitor/notifier.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/process.h"
#include "base/say.h"
#include "base/text.h"
#include "monitor/webhook.h"

enum {
    BURST_MAX = 5,       /* notices that go out one by one... */
    PACE_MS = 5000,      /* ...before they are gathered, and sent this often */
    LINES_MAX = 10,      /* in one notice, and as many urgent ones again */
    DELIVERIES_MAX = 32, /* at a time; a further one fails, and none is tried again */
    DELIVERY_MS = 30000,
    FINAL_WAIT_MS = 1000, /* after that, deliveries go on without us */
};

enum notice_channel {
    VIA_DESKTOP,
    VIA_WEBHOOK,
    VIA_COMMAND,
    VIA_COUNT,
};

struct delivery {
    struct notifier *notifier;
    enum notice_channel channel;
    pid_t child;
    int pidfd;
    struct event *ended; /* NULL in a free slot */
};

struct notifier {
    struct session *session;
    struct event *timer;
    int64_t spent_until_ms; /* each notice moves this on by PACE_MS */
    struct strv lines;
    size_t left_out;
    struct delivery deliveries[DELIVERIES_MAX];
    char *failures[VIA_COUNT]; /* the latest of each */
};

static void reap(struct delivery *delivery)
{
    const int status = process_wait(delivery->child);
    AUTO_FREE char *plain = xasprintf("it ended with status %d", status);

    if (status != 0)
        alloc_replace(&delivery->notifier->failures[delivery->channel],
                      delivery->channel == VIA_WEBHOOK ? webhook_failure(status) : plain);
}

static void release(struct delivery *delivery)
{
    loop_forget(&delivery->ended);
    fd_close(&delivery->pidfd);
}

static void on_delivery(evutil_socket_t fd, short what, void *context)
{
    struct delivery *delivery = context;

    (void)fd;
    if (what & EV_TIMEOUT) {
        kill(-delivery->child, SIGKILL);
        event_add(delivery->ended, NULL);
        return;
    }
    reap(delivery);
    release(delivery);
}

static pid_t start_child(struct process_options options, const char *input, struct error *error)
{
    AUTO_CLOSE int fd = process_input(input, strlen(input));

    if (fd < 0)
        return error_errno(error, "cannot pass the notice on");
    options.fds = &fd;
    options.fd_count = 1;
    options.folder = "/"; /* ours may be the workspace, where the sandbox can put programs */
    return process_start(&options, error);
}

static int start_delivery(struct delivery *delivery, struct process_options options,
                          const char *input, struct error *error)
{
    delivery->child = start_child(options, input, error);
    if (delivery->child < 0)
        return -1;
    delivery->pidfd = (int)syscall(SYS_pidfd_open, delivery->child, 0);
    if (delivery->pidfd < 0) {
        error_errno(error, "cannot follow the process");
        kill(-delivery->child, SIGKILL);
        process_wait(delivery->child);
        return -1;
    }
    delivery->ended = loop_event(delivery->notifier->session->loop, delivery->pidfd, EV_READ,
                                 on_delivery, delivery);
    loop_arm(delivery->ended, DELIVERY_MS);
    return 0;
}

static void deliver(struct notifier *notifier, enum notice_channel channel,
                    struct process_options options, const char *input)
{
    struct error error = {.text = "too many deliveries were under way"};

    for (size_t i = 0; i < DELIVERIES_MAX; i++) {
        struct delivery *delivery = &notifier->deliveries[i];

        if (delivery->ended)
            continue;
        *delivery = (struct delivery){.notifier = notifier, .channel = channel};
        if (start_delivery(delivery, options, input, &error) == 0)
            return;
        break;
    }
    alloc_replace(&notifier->failures[channel], error.text);
}

static char *title_of(const struct session *session)
{
    AUTO_FREE char *name =
        text_escaped(session->project ? path_name(session->project->identity) : "docker");

    return xasprintf("claude-sandbox: %s (%s)", name, session->id);
}

static void send_to_webhook(struct notifier *notifier, const char *title, const char *body)
{
    const struct config *config = notifier->session->config;

    if (!config->monitor.webhook)
        return;
    AUTO_FREE char *text = xasprintf("%s\n%s", title, body);
    AUTO_FREE char *request = webhook_request(config, text);
    deliver(notifier, VIA_WEBHOOK,
            (struct process_options){.program = "/proc/self/exe",
                                     .argv = WORDS("claude-sandbox", "webhook"),
                                     .env = WORDS("LC_ALL=C")},
            request);
}

static void send_to_desktop(struct notifier *notifier, const char *title, const char *body)
{
    if (!notifier->session->config->monitor.desktop ||
        (text_is_empty(getenv("DISPLAY")) && text_is_empty(getenv("WAYLAND_DISPLAY"))))
        return;

    /* notify-send reads backslash escapes in the body, and the desktop then reads markup. */
    AUTO_FREE char *plain = webhook_escape_markup(body);
    AUTO_BUF struct buf literal = {0};
    for (const char *next = plain; *next; next++)
        buf_add(&literal, *next == '\\' ? "\\\\" : next, *next == '\\' ? 2 : 1);
    deliver(notifier, VIA_DESKTOP,
            (struct process_options){.argv = WORDS("notify-send", "--app-name=claude-sandbox", "--",
                                                   title, buf_text(&literal))},
            "");
}

static void send_to_command(struct notifier *notifier, const char *title, const char *body)
{
    const struct strv *command = &notifier->session->config->monitor.command;
    AUTO_FREE char *text = xasprintf("%s\n%s\n", title, body);

    if (command->count > 0)
        deliver(notifier, VIA_COMMAND, (struct process_options){.argv = strv_array(command)}, text);
}

static void send_pending(struct notifier *notifier)
{
    if (notifier->lines.count == 0)
        return;
    if (notifier->left_out > 0)
        strv_printf(&notifier->lines, "and %zu more; see `claude-sandbox logs %s`",
                    notifier->left_out, notifier->session->id);

    AUTO_FREE char *title = title_of(notifier->session);
    AUTO_FREE char *body = strv_join(&notifier->lines, "\n");
    if (notifier->session->config->monitor.bell)
        session_ring(notifier->session);
    if (!session_owns_terminal(notifier->session)) {
        STRV_FOREACH(line, &notifier->lines)
            say("%s", line);
    }
    send_to_desktop(notifier, title, body);
    send_to_webhook(notifier, title, body);
    send_to_command(notifier, title, body);
    strv_free(&notifier->lines);
    notifier->left_out = 0;
    notifier->spent_until_ms = MAX(notifier->spent_until_ms, clock_ms()) + PACE_MS;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    send_pending(context);
}

struct notifier *notifier_new(struct session *session)
{
    struct notifier *notifier = xcalloc(1, sizeof *notifier);

    notifier->session = session;
    notifier->timer = loop_timer(session->loop, on_timer, notifier);
    return notifier;
}

void notifier_add(struct notifier *notifier, const char *line, bool urgent)
{
    const int64_t wait_ms =
        notifier->spent_until_ms - (int64_t)(BURST_MAX - 1) * PACE_MS - clock_ms();

    if (notifier->lines.count < (size_t)LINES_MAX * (urgent ? 2 : 1))
        strv_add_owned(&notifier->lines, text_escaped(line));
    else
        notifier->left_out++;
    /* Even without a wait it goes by the loop, so the exec being evaluated is answered first. */
    if (!evtimer_pending(notifier->timer, NULL))
        loop_arm(notifier->timer, MAX(wait_ms, 0));
}

/* The loop has ended by now, so this may wait. */
static void await_deliveries(struct notifier *notifier)
{
    const int64_t deadline = clock_ms() + FINAL_WAIT_MS;

    for (size_t i = 0; i < DELIVERIES_MAX; i++) {
        struct delivery *delivery = &notifier->deliveries[i];
        struct pollfd ended = {.fd = delivery->pidfd, .events = POLLIN};

        if (!delivery->ended)
            continue;
        if (poll(&ended, 1, (int)MAX(deadline - clock_ms(), 0)) == 1)
            reap(delivery);
        else if (delivery->channel == VIA_WEBHOOK)
            alloc_replace(&notifier->failures[VIA_WEBHOOK], "it has not answered yet");
        release(delivery);
    }
}

void notifier_finish(struct notifier *notifier, const char *webhook_line)
{
    static const char *const settings[VIA_COUNT] = {"monitor.desktop", "monitor.webhook",
                                                    "monitor.command"};

    if (!notifier)
        return;
    send_pending(notifier);
    if (webhook_line) {
        AUTO_FREE char *title = title_of(notifier->session);

        send_to_webhook(notifier, title, webhook_line);
    }
    await_deliveries(notifier);
    for (size_t i = 0; i < VIA_COUNT; i++) {
        if (notifier->failures[i])
            say("a notice through %s may not have arrived: %s", settings[i], notifier->failures[i]);
        free(notifier->failures[i]);
    }
    loop_forget(&notifier->timer);
    free(notifier);
}
