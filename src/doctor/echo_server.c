#include "doctor/echo_server.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"

#define TUNNEL_OPEN "HTTP/1.1 200 OK\r\n\r\n"

enum {
    REQUEST_MAX = 8192,
    SILENCE_MS = 2000,
};

int echo_server_listen(uint16_t *port, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        return error_errno(error, "cannot listen on the loopback");
    *port = ntohs(address.sin_port);
    return fd_take(&listener);
}

/* Returns false at the end, at the cap and after a silence. */
static bool receive(int connection, struct buf *request)
{
    char chunk[1024];
    const ssize_t got = recv(connection, chunk, sizeof chunk, 0);

    if (got > 0)
        buf_add(request, chunk, (size_t)got);
    return got > 0 && !request->overflowed;
}

static void receive_head(int connection, struct buf *request)
{
    while (!strstr(buf_text(request), "\r\n\r\n") && receive(connection, request))
        continue;
}

void echo_server_serve(int listener, struct buf *received)
{
    const struct timeval silence = clock_interval(SILENCE_MS);
    /* cppcheck-suppress nullPointer */
    AUTO_CLOSE int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    AUTO_BUF struct buf request = {.max = REQUEST_MAX};
    AUTO_BUF struct buf reply = {0};

    if (connection < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence) < 0)
        return;
    receive_head(connection, &request);
    /* As a proxy, it is itself the far end of every tunnel. */
    if (text_starts(buf_text(&request), "CONNECT ")) {
        send(connection, TUNNEL_OPEN, strlen(TUNNEL_OPEN), MSG_NOSIGNAL);
        buf_add(received, request.data, request.length);
        buf_clear(&request);
        receive_head(connection, &request);
    }
    buf_printf(&reply, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
               strlen(buf_text(&request)), buf_text(&request));
    send(connection, reply.data, reply.length, MSG_NOSIGNAL);
    /* Closing with a body unread would reset the connection, and lose the reply. */
    shutdown(connection, SHUT_WR);
    while (receive(connection, &request))
        continue;
    buf_add(received, buf_text(&request), request.length);
}
