#include "probe/server.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "probe/file_watch.h"
#include "probe/messages.h"
#include "probe/vantage.h"
#include "probe/volume_meter.h"

enum {
    OUTBOX_MAX = 512 << 10, /* of events that wait for the link; decoys get as much again */
    REST_MS = 2,            /* after a read of the queue, so that a flood is read in batches */
};

struct probe_server {
    struct replica_observer observer;
    atomic_bool link_is_up;

    /* The mirrors' threads use these too. */
    pthread_mutex_t lock;
    struct file_watch *watch;
    struct buf outbox;
    bool has_dropped;
    int wake; /* an eventfd, for when they have added to the outbox */

    struct channel supervisor;
    struct channel init;
    int root; /* the sandbox's */
    struct vantage vantage;
    struct volume_meter meter;
    struct readings readings;
    struct readings reported;
    int64_t next_look_ms;
};

static void post(struct probe_server *server, enum probe_message type, const struct buf *payload)
{
    channel_encode(&server->outbox, (uint16_t)type, payload->data, payload->length, false);
}

static void post_file_event(struct probe_server *server, const struct file_event *event)
{
    AUTO_BUF struct buf payload = {0};

    probe_write_file_event(&payload, event);
    post(server, PROBE_FILE, &payload);
}

static void on_file_event(void *context, const struct file_event *event)
{
    struct probe_server *server = context;
    const size_t room = text_equal(event->kind, KIND_DECOY) ? 2 * OUTBOX_MAX : OUTBOX_MAX;

    if (server->outbox.length < room) {
        post_file_event(server, event);
    } else if (!server->has_dropped) {
        post_file_event(server, &(struct file_event){.action = FILE_OVERFLOW});
        server->has_dropped = true;
    }
    eventfd_write(server->wake, 1);
}

static void before_access(void *context, int top, const char *path, int reader)
{
    struct probe_server *server = context;

    pthread_mutex_lock(&server->lock);
    if (server->watch)
        file_watch_claim(server->watch, top, path, reader);
    pthread_mutex_unlock(&server->lock);
}

static void after_turn(void *context)
{
    struct probe_server *server = context;

    pthread_mutex_lock(&server->lock);
    if (server->watch)
        file_watch_release(server->watch);
    pthread_mutex_unlock(&server->lock);
}

/* An image may have a link on the way to a mount point, which the engine followed in this way. */
static int open_inside(const struct probe_server *server, const char *path)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd;

    /* A rename anywhere on the machine can make the kernel doubt a "..". */
    while ((fd = (int)syscall(SYS_openat2, server->root, path, &how, sizeof how)) < 0 &&
           errno == EAGAIN)
        continue;
    return fd;
}

/* The paths lead only through mount points, which the sandbox cannot move. */
static void take_root(struct probe_server *server, int root)
{
    AUTO_FREE char *cgroups = xasprintf("/proc/self/fd/%d" CGROUP_ROOT, root);

    server->root = root;
    cgroup_locate_own(&server->vantage.cgroup, cgroups);
    server->vantage.net = xasprintf("/proc/self/fd/%d/proc/1/net", root);
    for (size_t i = 0; i < TEMPORARY_FOLDER_COUNT; i++)
        server->vantage.temporary[i] = open_inside(server, temporary_folders[i]);
}

static void hear_init(struct probe_server *server)
{
    const bool is_open = channel_fill(&server->init) > 0;
    struct readings last;

    for (struct channel_message news; channel_next(&server->init, &news) == PARSE_COMPLETE;) {
        if (news.type == PROBE_ROOT && server->root < 0)
            take_root(server, fd_take(&news.fd));
        else if (probe_parse_readings(reader_over(news.payload, news.length), &last))
            cgroup_keep_highest(&server->readings.cgroup, &last.cgroup);
        fd_close(&news.fd);
    }
    if (!is_open)
        channel_close(&server->init);
}

/*
 * Only the engine can freeze a sandbox, and only the supervisor can ask it to. While that is out of
 * reach, the one way to keep a machine that others share from running full is to end the sandbox.
 * A silent link takes some seconds to notice, and what services write is not counted here.
 */
static void guard_disk(struct probe_server *server)
{
    if (atomic_load(&server->link_is_up) || server->init.fd < 0 ||
        server->meter.readings.has_ended_sandbox || !volume_meter_is_breached(&server->meter))
        return;
    channel_send(&server->init, PROBE_END, NULL, 0, -1);
    server->meter.readings.has_ended_sandbox = true;
}

static void look(struct probe_server *server)
{
    const bool is_busy = volume_meter_advance(&server->meter);
    const struct cgroup_sample before = server->readings.cgroup;

    guard_disk(server);
    server->readings = vantage_read(&server->vantage);
    cgroup_keep_highest(&server->readings.cgroup, &before);
    server->readings.volumes = server->meter.readings;
    server->next_look_ms = clock_ms() + (is_busy ? GROWTH_BUSY_TICK_MS : GROWTH_IDLE_TICK_MS);
}

static void post_readings(struct probe_server *server)
{
    AUTO_BUF struct buf payload = {0};

    if (memcmp(&server->readings, &server->reported, sizeof server->reported) == 0)
        return;
    server->reported = server->readings;
    probe_write_readings(&payload, &server->readings);
    post(server, PROBE_READINGS, &payload);
}

static void post_failure(struct probe_server *server, enum watch_root_kind kind,
                         const struct error *error)
{
    const bool is_forbidden = kind == ROOT_EXPOSED && error->code == EACCES;

    post_file_event(server,
                    &(struct file_event){.action = is_forbidden ? FILE_FORBIDDEN : FILE_UNWATCHED,
                                         .text = error->text});
}

static void on_mounts(struct probe_server *server, struct reader *payload)
{
    AUTO_STRV struct strv mounts = {0};
    struct error error;

    while (payload->left && !payload->failed)
        strv_add(&mounts, reader_string(payload));
    server->watch =
        file_watch_new(&mounts, false, (struct file_sink){on_file_event, server}, &error);
    if (!server->watch)
        post_failure(server, ROOT_HOME, &error);
}

static void on_watch(struct probe_server *server, struct reader *payload)
{
    const enum watch_root_kind kind = (enum watch_root_kind)reader_u8(payload);
    const char *inside = reader_string(payload);
    AUTO_CLOSE int fd = open_inside(server, inside);
    struct error error;

    /* An image need not have every temporary folder. */
    if (!server->watch || (fd < 0 && errno == ENOENT && kind == ROOT_TEMPORARY))
        return;
    if (fd < 0)
        error_errno(&error, "cannot watch %s", inside);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    if (fd < 0 || file_watch_add(server->watch, kind, path, inside, &error) < 0)
        post_failure(server, kind, &error);
}

static void on_limit(struct probe_server *server, struct reader *payload)
{
    struct volume_order order = {.limit = (int64_t)reader_u64(payload)};

    order.is_frozen = reader_u8(payload);
    order.recounts = reader_u8(payload);
    order.lowers_minimums = reader_u8(payload);
    volume_meter_obey(&server->meter, &order);
    server->next_look_ms = 0;
}

static void on_ask(struct probe_server *server, struct reader *payload)
{
    AUTO_BUF struct buf ports = {0};
    struct port_set listening = {0};

    if (server->watch)
        file_watch_drain(server->watch);
    look(server);
    post_readings(server);
    if (reader_u8(payload)) {
        listeners_read(server->vantage.net, &listening);
        probe_write_listeners(&ports, &listening);
        post(server, PROBE_LISTENERS, &ports);
    }
    post(server, PROBE_ANSWERED, &(struct buf){0});
}

/* These two return false once the supervisor has gone. */
static bool hear_supervisor(struct probe_server *server)
{
    static void (*const handlers[])(struct probe_server *, struct reader *) = {
        [PROBE_MOUNTS] = on_mounts,
        [PROBE_WATCH] = on_watch,
        [PROBE_LIMIT] = on_limit,
        [PROBE_ASK] = on_ask,
    };
    const bool is_open = channel_fill(&server->supervisor) > 0;

    for (struct channel_message order;
         channel_next(&server->supervisor, &order) == PARSE_COMPLETE;) {
        struct reader payload = reader_over(order.payload, order.length);

        if (order.type >= ARRAY_SIZE(handlers) || !handlers[order.type])
            return false;
        handlers[order.type](server, &payload);
    }
    return is_open;
}

static bool send_outbox(struct probe_server *server)
{
    struct buf *outbox = &server->outbox;

    /* Readings that had to wait would only be stale. */
    if (outbox->length == 0)
        post_readings(server);
    if (outbox->length == 0)
        return true;
    const ssize_t sent =
        send(server->supervisor.fd, outbox->data, outbox->length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    buf_drop(outbox, (size_t)sent);
    server->has_dropped &= outbox->length >= OUTBOX_MAX;
    return true;
}

/* It holds the lock, except while it waits. */
static bool take_turn(struct probe_server *server)
{
    enum {
        INIT,
        FILES,
        WALK,
        SUPERVISOR,
        WAKE
    };
    struct pollfd watched[] = {
        [INIT] = {server->init.fd, POLLIN, 0},
        [FILES] = {server->watch ? file_watch_descriptor(server->watch) : -1, POLLIN, 0},
        [WALK] = {volume_meter_descriptor(&server->meter), POLLIN, 0},
        [SUPERVISOR] = {server->supervisor.fd, server->outbox.length ? POLLIN | POLLOUT : POLLIN,
                        0},
        [WAKE] = {server->wake, POLLIN, 0},
    };

    pthread_mutex_unlock(&server->lock);
    poll(watched, ARRAY_SIZE(watched), (int)MAX(server->next_look_ms - clock_ms(), 0));
    pthread_mutex_lock(&server->lock);
    eventfd_read(server->wake, &(eventfd_t){0});
    /* First, since init has spoken before the supervisor can know of its start or its end. */
    if (server->init.fd >= 0)
        hear_init(server);
    const bool rests = watched[FILES].revents && !file_watch_read(server->watch);
    if (watched[WALK].revents || clock_ms() >= server->next_look_ms)
        look(server);
    if ((watched[SUPERVISOR].revents && !hear_supervisor(server)) || !send_outbox(server))
        return false;
    /* The mirrors get their chance at the lock even in a flood. */
    pthread_mutex_unlock(&server->lock);
    if (watched[FILES].revents)
        poll(NULL, 0, rests ? REST_MS : 0);
    pthread_mutex_lock(&server->lock);
    return true;
}

static void *serve(void *context)
{
    struct probe_server *server = context;

    pthread_mutex_lock(&server->lock);
    while (take_turn(server))
        continue;
    file_watch_free(TAKE(server->watch));
    channel_close(&server->supervisor);
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

struct probe_server *probe_server_new(const struct strv *volumes)
{
    struct probe_server *server = xcalloc(1, sizeof *server);

    server->observer = (struct replica_observer){before_access, after_turn, server};
    pthread_mutex_init(&server->lock, NULL);
    server->root = -1;
    server->vantage = VANTAGE_NONE;
    strv_add_all(&server->meter.volumes, strv_array(volumes));
    return server;
}

const struct replica_observer *probe_server_observer(struct probe_server *server)
{
    return &server->observer;
}

void probe_server_set_link(struct probe_server *server, bool is_up)
{
    atomic_store(&server->link_is_up, is_up);
}

int probe_serve(struct probe_server *server, int supervisor, int init)
{
    pthread_t thread;

    server->supervisor.fd = supervisor;
    server->init.fd = init;
    server->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->wake < 0 || fd_set_nonblocking(supervisor) < 0 || fd_set_nonblocking(init) < 0 ||
        thread_start(&thread, serve, server) < 0)
        return -1;
    pthread_detach(thread);
    return 0;
}
