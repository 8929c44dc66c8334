/* Init's end of the one connection to the supervisor. Without it, the sandbox ends. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/say.h"
#include "base/socket.h"
#include "init/init.h"

enum {
    CONNECT_TIMEOUT_MS = 30000
};

void host_connect(struct init *init)
{
    const struct sockaddr_un address = {AF_UNIX, WIRE_SOCKET_FOLDER "/" WIRE_SOCKET_NAME};
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* The supervisor may be another user. A private folder above this one keeps others out. */
    const mode_t mask = umask(0);

    if (listener >= 0 && bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, 1) == 0 &&
        poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, CONNECT_TIMEOUT_MS) > 0)
        init->host.fd = socket_accept(listener);
    umask(mask);
    unlink(address.sun_path);
    if (init->host.fd < 0) {
        say("this container runs only under its supervisor, which did not connect");
        init_exit(init);
    }
}

void host_send(const struct init *init, enum wire_type type, const struct buf *payload, int fd)
{
    if (channel_send(&init->host, (uint16_t)type, payload->data, payload->length, fd) < 0)
        init_exit(init);
}

void host_receive(struct init *init, struct channel_message *message)
{
    if (channel_receive(&init->host, message, -1) <= 0)
        init_exit(init);
}

static void dial(const struct init *init, struct reader *request)
{
    AUTO_BUF struct buf reply = {0};

    buf_add_u32(&reply, reader_u32(request));
    AUTO_CLOSE int connection = sockets_dial(reader_u16(request));
    host_send(init, WIRE_DIALED, &reply, connection);
}

static void carry_out(struct init *init, struct channel_message *message)
{
    struct reader request = reader_over(message->payload, message->length);

    if (message->type == WIRE_SIGNAL && init->families[0].leader)
        kill(init->families[0].leader, (int)reader_u32(&request));
    else if (message->type == WIRE_DIAL)
        dial(init, &request);
    else if (message->type == WIRE_SHELL && message->fd >= 0)
        spawn_shell(init, fd_take(&message->fd));
    fd_close(&message->fd);
}

static void carry_out_buffered(struct init *init)
{
    for (struct channel_message message; channel_next(&init->host, &message) == PARSE_COMPLETE;)
        carry_out(init, &message);
}

void host_serve(struct init *init)
{
    if (channel_fill(&init->host) <= 0)
        init_exit(init);
    carry_out_buffered(init);
}

int host_await_verdict(struct init *init)
{
    struct channel_message message;

    for (host_receive(init, &message); message.type != WIRE_VERDICT; host_receive(init, &message))
        carry_out(init, &message);

    struct reader payload = reader_over(message.payload, message.length);
    const int verdict = (int)reader_u32(&payload);
    carry_out_buffered(init);
    return payload.failed ? EPERM : verdict;
}
