/* The supervisor's end of the connection to init. Any fault in what init sends ends the session. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host_rule.h"
#include "base/socket.h"
#include "gateway/feature.h"
#include "resources/feature.h"
#include "supervisor/observation.h"
#include "supervisor/port_forward.h"
#include "supervisor/supervisor.h"

enum {
    CONNECT_TIMEOUT_MS = 30000,
};

void init_link_send(struct session *session, enum wire_type type, uint32_t value, int fd)
{
    AUTO_BUF struct buf payload = {0};

    buf_add_u32(&payload, value);
    if (session->spine->init)
        async_channel_send(session->spine->init, (uint16_t)type, payload.data, payload.length,
                           fd_take(&fd));
    fd_close(&fd);
}

static bool on_observation(struct session *session, const struct channel_message *message)
{
    const int64_t claude_uid = session->project ? strtoll(session->spec.user, NULL, 10) : -1;
    struct observation seen;

    if (!session->spine->ready || !observation_decode(message, claude_uid, &seen))
        return false;
    const bool refused =
        json_flag(seen.event, "unreadable") && session->config->security.refuse_unreadable_exec;
    if (refused)
        json_set_flag(seen.event, "refused", true);
    const bool admitted = session_record(session, seen.event);
    if (seen.awaits_verdict)
        init_link_send(session, WIRE_VERDICT, admitted && !refused ? 0 : EPERM, -1);
    return true;
}

static bool on_listener(struct session *session, uint32_t kind, int *fd)
{
    const bool stream = kind != LISTENER_DNS_UDP;

    if (kind > LISTENER_HOST_PORT || (kind != LISTENER_TCP && session->spine->ready) ||
        !socket_is_internet(*fd, stream ? SOCK_STREAM : SOCK_DGRAM, stream))
        return false;
    if (kind == LISTENER_HOST_PORT)
        return ports_add_host_port(session->spine->ports, fd_take(fd));
    network_add_listener(session, (enum listener_kind)kind, fd_take(fd));
    return true;
}

static bool on_setting_up(struct session *session, struct channel_message *message,
                          struct reader *payload)
{
    struct error error;

    if (message->type == WIRE_FAILED) {
        session_stop(session, STATUS_ERROR, "%.500s", reader_string(payload));
    } else if (message->type == WIRE_READY) {
        if (session_begin(session, reader_u32(payload), &error) < 0)
            session_stop(session, STATUS_ERROR, "%s", error.text);
    } else if (message->fd >= 0) {
        usage_watch_folder(session, reader_string(payload), fd_take(&message->fd));
    }
    return !payload->failed;
}

static bool on_message(void *context, struct channel_message *message)
{
    struct session *session = context;
    struct reader payload = reader_over(message->payload, message->length);

    switch (message->type) {
    case WIRE_FAILED:
    case WIRE_FOLDER:
    case WIRE_READY:
        return !session->spine->ready && on_setting_up(session, message, &payload);
    case WIRE_LISTENER:
        return on_listener(session, reader_u32(&payload), &message->fd);
    case WIRE_DIALED:
        return ports_dialed(session->spine->ports, reader_u32(&payload), fd_take(&message->fd));
    case WIRE_JOBS:
        return jobs_begin(session, &payload);
    case WIRE_DISMISSED:
        session->spine->dismissed = true;
        return true;
    case WIRE_IDLE:
        session->spine->idle = true;
        session_hang_up(session);
        return true;
    default:
        return on_observation(session, message);
    }
}

static void on_close(void *context, bool orderly)
{
    if (orderly)
        session_hang_up(context);
    else
        session_stop(context, STATUS_ERROR, "init sent something that it never should");
}

/* Init makes its socket a moment after the engine reports the start. */
static int connect_to_init(const struct session *session, struct error *error)
{
    const struct spine *spine = session->spine;
    AUTO_CLOSE int folder = file_open_beneath(spine->lock, "link", O_PATH | O_DIRECTORY, 0);
    const int64_t deadline = clock_ms() + CONNECT_TIMEOUT_MS;
    const struct timespec pause = {.tv_nsec = 250000};

    while (clock_ms() < deadline) {
        const int fd = socket_connect_in(folder, WIRE_SOCKET_NAME);
        if (fd >= 0)
            return fd;
        if (errno != ENOENT && errno != ECONNREFUSED)
            return error_errno(error, "cannot connect to the sandbox's init");
        if (ppoll(&(struct pollfd){.fd = spine->watch, .events = POLLIN}, 1, &pause, NULL) > 0)
            return error_set(error, "the container ended before its init could be reached");
    }
    return error_set(error, "the sandbox's init did not answer; the engine must run containers on "
                            "this machine's own kernel, with runc or crun");
}

static uint64_t capability_bits(const struct strv *names)
{
    uint64_t bits = 0;

    STRV_FOREACH(name, names) {
        AUTO_FREE char *full = xasprintf("CAP_%s", name);
        cap_value_t number;
        if (cap_from_name(full, &number) == 0 && number < 64)
            bits |= (uint64_t)1 << number;
    }
    return bits;
}

static void send_setup(const struct session *session)
{
    const struct spec *spec = &session->spec;
    const struct strv *host_ports = ports_of_host(session->spine->ports);
    const uint64_t capabilities = capability_bits(&spec->cap_add);
    AUTO_BUF struct buf setup = {0};
    uint32_t flags = session->project ? SETUP_NEEDS_ACCESS | SETUP_AWAIT_JOBS : 0;

    flags |= session->spine->launch->entrypoint ? SETUP_ENTRYPOINT : 0;
    flags |= spec->writable_root ? 0 : SETUP_WATCH_WRITES;
    flags |= ports_take_inside(session->spine->ports, PORT_HTTPS) ? SETUP_LEAVE_443 : 0;
    buf_add_u32(&setup, flags);
    buf_add_u32(&setup, (uint32_t)(capabilities >> 32));
    buf_add_u32(&setup, (uint32_t)capabilities);
    buf_add_u32(&setup, (uint32_t)host_ports->count);
    STRV_FOREACH(port, host_ports)
        buf_add_u16(&setup, (uint16_t)strtoul(port, NULL, 10));
    buf_add_string(&setup, "/dev");
    buf_add_string(&setup, "/proc");
    for (size_t i = 0; i < spec->mount_count; i++) {
        if (!spec->mounts[i].read_only)
            buf_add_string(&setup, spec->mounts[i].target);
    }
    async_channel_send(session->spine->init, WIRE_SETUP, setup.data, setup.length, -1);
}

int init_link_open(struct session *session, struct error *error)
{
    const struct async_channel_handlers handlers = {on_message, on_close, session};
    const int fd = connect_to_init(session, error);
    struct ucred peer = {0};

    if (fd < 0)
        return -1;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    session->init_pid = peer.pid;
    session->spine->init_exit = (int)syscall(SYS_pidfd_open, peer.pid, 0);
    session->spine->init = async_channel_new(session->loop, fd, &handlers);
    /* The container keeps its mount of the folder, but can make nothing in one that is gone. */
    if (file_remove_tree(session->spine->lock, "link") < 0)
        return error_errno(error, "cannot remove init's socket");
    send_setup(session);
    return 0;
}
