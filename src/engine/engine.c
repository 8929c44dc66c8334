#include "engine/engine.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum {
    API_MINOR_OLDEST = 40, /* Podman's; Docker 20.10 has 41 */
    API_MINOR_NEWEST = 52,
    CALL_TIMEOUT_S = 120,
    PING_TIMEOUT_S = 30, /* socket activation may have to start the engine first */
    HEAD_MAX = 16384,
};

struct transfer {
    const struct engine_request *request;
    CURL *curl;
    struct buf body;
};

static long status_of(CURL *curl)
{
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const struct engine_request *request = transfer->request;

    buf_add(&transfer->body, bytes, size * count);
    while (request->on_progress && status_of(transfer->curl) == 200) {
        const char *end = strchr(buf_text(&transfer->body), '\n');
        if (!end)
            break;
        const size_t length = (size_t)(end - transfer->body.data) + 1;
        AUTO_JSON cJSON *message = cJSON_ParseWithLength(transfer->body.data, length);
        buf_drop(&transfer->body, length);
        if (message && !request->on_progress(request->context, message))
            return 0;
    }
    return transfer->body.overflowed ? 0 : size * count;
}

static void aim(CURL *curl, const struct engine *engine, const char *url)
{
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, engine->socket_path);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
}

static int unreachable(const struct engine *engine, CURLcode result, struct error *error)
{
    const char *path = engine->socket_path;

    if (access(path, W_OK) < 0 && errno == EACCES)
        return error_set(
            error,
            "no permission to use the Docker socket %s; join its group "
            "(`sudo usermod -aG docker $USER`, then log in again) or use rootless Docker",
            path);
    if (result == CURLE_COULDNT_CONNECT)
        return error_set(error,
                         "no Docker engine answers at %s; start one "
                         "(`sudo systemctl start docker`) or set DOCKER_HOST",
                         path);
    return error_set(error, "lost the Docker engine at %s (%s); check that it is running", path,
                     curl_easy_strerror(result));
}

static int refused(long status, const char *body, struct error *error)
{
    AUTO_JSON cJSON *reply = cJSON_Parse(body);
    AUTO_FREE char *message = xstrdup(json_text_or(reply, "message", body));

    error_set(error, "%s", *text_trim(message) ? text_trim(message) : "the engine refused");
    error->code = status == 404 ? ENOENT : status == 409 ? EEXIST : 0;
    return -1;
}

static CURLcode perform(struct transfer *transfer, const struct engine *engine, const char *url,
                        long timeout)
{
    const struct engine_request *request = transfer->request;
    AUTO_FREE char *json = request->json ? json_print(request->json) : xstrdup("");
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    CURL *curl = transfer->curl;

    headers = curl_slist_append(headers, request->tar ? "Content-Type: application/x-tar"
                                                      : "Content-Type: application/json");
    if (request->header)
        headers = curl_slist_append(headers, request->header);
    aim(curl, engine, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout);
    if (text_equal(request->method, "POST")) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->tar ? request->tar->data : json);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                         (curl_off_t)(request->tar ? request->tar->length : strlen(json)));
    }
    const CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return result;
}

int engine_call(struct engine *engine, const struct engine_request *request, cJSON **reply,
                struct error *error)
{
    AUTO_FREE char *url = xasprintf("http://docker/v1.%d%s", engine->api_minor, request->path);
    struct transfer transfer = {.request = request, .curl = engine->curl};
    const CURLcode result =
        perform(&transfer, engine, url, request->on_progress ? 0 : CALL_TIMEOUT_S);
    AUTO_FREE char *body = buf_take(&transfer.body);

    if (result != CURLE_OK)
        return unreachable(engine, result, error);
    if (status_of(engine->curl) >= 400)
        return refused(status_of(engine->curl), body, error);
    if (reply)
        *reply = cJSON_Parse(body);
    return 0;
}

static const char *header_of(CURL *curl, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                   : "";
}

static int negotiate(struct engine *engine, struct error *error)
{
    struct transfer transfer = {&(struct engine_request){.method = "GET"}, engine->curl, {0}};
    const CURLcode result = perform(&transfer, engine, "http://docker/_ping", PING_TIMEOUT_S);
    int64_t minor;

    buf_free(&transfer.body);
    if (result != CURLE_OK)
        return unreachable(engine, result, error);
    engine->podman = *header_of(engine->curl, "Libpod-Api-Version") != '\0';
    const char *digits = text_after(header_of(engine->curl, "Api-Version"), "1.");
    if (!digits || !units_parse_count(digits, INT16_MAX, &minor))
        return error_set(error, "what answers at %s is not a Docker engine; check DOCKER_HOST",
                         engine->socket_path);
    if (minor < API_MINOR_OLDEST)
        return error_set(error, "the engine is too old (API 1.%s); install Docker 20.10 or later",
                         digits);
    engine->api_minor = (int)MIN(minor, API_MINOR_NEWEST);
    return 0;
}

struct engine *engine_connect(const struct engine_choice *choice, struct error *error)
{
    struct engine *engine = xcalloc(1, sizeof *engine);

    engine->curl = curl_easy_init();
    if (!engine->curl)
        alloc_fail();
    engine->socket_path = engine_locate(choice, error);
    if (engine->socket_path && negotiate(engine, error) == 0)
        return engine;
    engine_free(engine);
    return NULL;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    curl_easy_cleanup(engine->curl);
    free(engine->socket_path);
    free(engine);
}

static int dial(const struct engine *engine, struct error *error)
{
    CURL *curl = curl_easy_init();
    curl_socket_t socket = CURL_SOCKET_BAD;

    if (!curl)
        alloc_fail();
    aim(curl, engine, "http://docker/");
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    const CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &socket);
    const int fd = result == CURLE_OK ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    curl_easy_cleanup(curl);
    return fd < 0 ? unreachable(engine, result, error) : fd;
}

/* A byte at a time, since what follows the head belongs to the caller. */
static bool read_until(int fd, const char *ending, struct buf *out)
{
    char byte;

    while (!text_ends(buf_text(out), ending)) {
        const ssize_t got = read(fd, &byte, 1);
        if (got > 0)
            buf_add_char(out, byte);
        else if (got == 0 || errno != EAGAIN ||
                 poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, CALL_TIMEOUT_S * 1000) == 0)
            return false;
        if (out->overflowed)
            return false;
    }
    return true;
}

/* libcurl cannot hand over a connection in mid-reply, so it only connects for these. */
int engine_open_stream(const struct engine *engine, const char *path, bool upgrade,
                       struct error *error)
{
    AUTO_CLOSE int fd = dial(engine, error);
    AUTO_BUF struct buf head = {.max = HEAD_MAX};
    AUTO_BUF struct buf body = {.max = HEAD_MAX};
    /* HTTP/1.0 gets a body without chunks. */
    AUTO_FREE char *request = xasprintf(
        "POST /v1.%d%s HTTP/1.%d\r\nHost: docker\r\nContent-Length: 0\r\n%s\r\n", engine->api_minor,
        path, upgrade, upgrade ? "Connection: Upgrade\r\nUpgrade: tcp\r\n" : "");

    if (fd < 0)
        return -1;
    if (fd_write_all(fd, request, strlen(request)) < 0 || !read_until(fd, "\r\n\r\n", &head))
        return unreachable(engine, CURLE_RECV_ERROR, error);
    const long status = strtol(buf_text(&head) + strcspn(buf_text(&head), " "), NULL, 10);
    if (status == 101 || status == 200)
        return fd_take(&fd);
    read_until(fd, "\n", &body);
    return refused(status, buf_text(&body), error);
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
