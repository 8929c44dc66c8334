#include "engine/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/async.h"
#include "engine/bridge.h"
#include "engine/driver.h"
#include "engine/endpoint.h"
#include "engine/interruption.h"
#include "engine/transfer.h"

enum {
    API_MINOR_OLDEST = 40, /* Podman's; Docker 20.10 has 41 */
    API_MINOR_NEWEST = 52,
    CALL_TIMEOUT_S = 120,
    PING_TIMEOUT_S = 30, /* socket activation may have to start the engine first */
    HEAD_MAX = 16384,
};

int engine_call(struct engine *engine, const struct engine_request *request, cJSON **reply,
                struct error *error)
{
    if (engine->async)
        return engine_async_await(engine->async, request, reply, error);
    __attribute__((cleanup(engine_transfer_free))) struct engine_transfer transfer = {
        .engine = engine, .curl = engine->curl};
    engine_transfer_prepare(&transfer, request, request->on_progress ? 0 : engine->timeout_s);
    return engine_transfer_result(&transfer, curl_easy_perform(engine->curl), reply, error);
}

const char *engine_header(const struct strv *headers, const char *name)
{
    const size_t length = strlen(name);

    STRV_FOREACH(line, headers) {
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

static int negotiate(struct engine *engine, struct error *error)
{
    struct engine_transfer transfer = {.engine = engine, .curl = engine->curl};
    AUTO_STRV struct strv headers = {0};
    const struct engine_request ping = {
        .method = "GET", .path = "/_ping", .reply_headers = &headers};
    int64_t minor;

    engine_transfer_prepare(&transfer, &ping, PING_TIMEOUT_S);
    const CURLcode result = curl_easy_perform(engine->curl);
    const bool failed = engine_transfer_result(&transfer, result, NULL, error) < 0;
    engine_transfer_free(&transfer);
    if (failed && error->code == ENOTCONN)
        return -1;
    engine->driver = engine_header(&headers, "Libpod-Api-Version") ? &engine_driver_podman
                                                                   : &engine_driver_docker;
    const char *version = engine_header(&headers, "Api-Version");
    const char *digits = version ? text_after(version, "1.") : NULL;
    if (!digits || !units_parse_count(digits, INT16_MAX, &minor))
        return error_set(error, "what answers at %s is not a Docker engine; check DOCKER_HOST",
                         engine->address);
    if (minor < API_MINOR_OLDEST)
        return error_set(error, "the engine is too old (API 1.%s); install Docker 20.10 or later",
                         digits);
    engine->api_minor = (int)MIN(minor, API_MINOR_NEWEST);
    return 0;
}

static int find_way(struct engine *engine, const struct engine_choice *choice, struct error *error)
{
    AUTO_ENDPOINT struct engine_endpoint endpoint = {0};

    if (engine_endpoint_locate(&endpoint, choice, error) < 0)
        return -1;
    engine->address = engine_endpoint_address(&endpoint);
    engine->on_this_machine = engine_endpoint_is_on_this_machine(&endpoint);
    if (endpoint.kind == ENDPOINT_UNIX) {
        engine->socket_path = xstrdup(endpoint.path);
        return 0;
    }
    engine->lifeline = bridge_open(&endpoint, choice->untrusted, &engine->socket_path, error);
    return engine->lifeline < 0 ? -1 : 0;
}

struct engine *engine_connect(const struct engine_choice *choice, struct error *error)
{
    struct engine *engine = xcalloc(1, sizeof *engine);

    *engine =
        (struct engine){.lifeline = -1, .timeout_s = CALL_TIMEOUT_S, .curl = curl_easy_init()};
    if (!engine->curl)
        alloc_fail();
    if (find_way(engine, choice ? choice : &(struct engine_choice){0}, error) == 0 &&
        negotiate(engine, error) == 0)
        return engine;
    engine_free(engine);
    return NULL;
}

struct engine *engine_duplicate(const struct engine *engine)
{
    struct engine *copy = xcalloc(1, sizeof *copy);

    *copy = (struct engine){.address = xstrdup(engine->address),
                            .socket_path = xstrdup(engine->socket_path),
                            .lifeline = fcntl(engine->lifeline, F_DUPFD_CLOEXEC, 0),
                            .on_this_machine = engine->on_this_machine,
                            .timeout_s = engine->timeout_s,
                            .api_minor = engine->api_minor,
                            .driver = engine->driver,
                            .curl = curl_easy_init()};
    if (!copy->curl)
        alloc_fail();
    return copy;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    curl_easy_cleanup(engine->curl);
    fd_close(&engine->lifeline);
    free(engine->address);
    free(engine->socket_path);
    free(engine);
}

/* A byte at a time, since what follows the head belongs to the caller. */
static bool read_until(int fd, const struct engine *engine, const char *ending, struct buf *out)
{
    char byte;

    while (!text_ends(buf_text(out), ending)) {
        const ssize_t got = read(fd, &byte, 1);
        if (got > 0)
            buf_add_char(out, byte);
        else if (got == 0 || errno != EAGAIN || !interruption_await(engine, fd))
            return false;
        if (out->overflowed)
            return false;
    }
    return true;
}

/* libcurl cannot hand over a connection in mid-reply, so these go without it. */
int engine_open_stream(const struct engine *engine, const char *path, const cJSON *json,
                       bool upgrade, struct error *error)
{
    AUTO_CLOSE int fd = engine_transfer_dial(engine, error);
    AUTO_BUF struct buf head = {.max = HEAD_MAX};
    AUTO_BUF struct buf body = {.max = HEAD_MAX};
    AUTO_FREE char *sent = json ? json_print(json) : xstrdup("");
    /* HTTP/1.0 gets a body without chunks. */
    AUTO_FREE char *request =
        xasprintf("POST /v1.%d%s HTTP/1.%d\r\nHost: docker\r\nContent-Type: application/json\r\n"
                  "Content-Length: %zu\r\n%s\r\n%s",
                  engine->api_minor, path, upgrade, strlen(sent),
                  upgrade ? "Connection: Upgrade\r\nUpgrade: tcp\r\n" : "", sent);

    if (fd < 0)
        return -1;
    if (fd_write_all(fd, request, strlen(request)) < 0 ||
        !read_until(fd, engine, "\r\n\r\n", &head))
        return engine_transfer_unreachable(
            engine, errno == EINTR ? CURLE_ABORTED_BY_CALLBACK : CURLE_RECV_ERROR, error);
    const long status = strtol(buf_text(&head) + strcspn(buf_text(&head), " "), NULL, 10);
    if (status == 101 || status == 200)
        return fd_take(&fd);
    read_until(fd, engine, "\n", &body);
    return engine_transfer_refused(status, buf_text(&body), error);
}

void engine_query(struct buf *path, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = curl_easy_escape(NULL, value, 0);
    if (!escaped)
        alloc_fail();
    buf_printf(path, "%c%s=%s", strchr(buf_text(path), '?') ? '&' : '?', name, escaped);
    curl_free(escaped);
}
