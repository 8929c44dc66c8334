#include "engine/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/bridge.h"
#include "engine/interruption.h"

enum {
    /*
     * A connection that was idle while the link was down may never answer again. This is less than
     * it takes a session to notice such a drop.
     */
    REUSE_MAX_S = 5,
    HEADERS_MAX = 100, /* libcurl caps the length of each */
};

static long status_of(CURL *curl)
{
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct engine_transfer *transfer = context;

    buf_add(&transfer->body, bytes, size * count);
    while (transfer->on_progress && status_of(transfer->curl) == 200) {
        const char *end = strchr(buf_text(&transfer->body), '\n');
        if (!end)
            break;
        const size_t length = (size_t)(end - transfer->body.data) + 1;
        AUTO_JSON cJSON *message = cJSON_ParseWithLength(transfer->body.data, length);
        buf_drop(&transfer->body, length);
        if (message && !transfer->on_progress(transfer->context, message))
            return 0;
    }
    return transfer->body.overflowed ? 0 : size * count;
}

static size_t on_header(const char *bytes, size_t size, size_t count, void *context)
{
    struct strv *headers = context;
    AUTO_FREE char *line = xstrndup(bytes, size * count);

    if (headers->count < HEADERS_MAX)
        strv_add(headers, text_trim(line));
    return size * count;
}

int engine_transfer_dial(const struct engine *engine, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    /* libcurl has connected there before, so it fits. */
    snprintf(address.sun_path, sizeof address.sun_path, "%s", engine->socket_path);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        fd_set_nonblocking(fd) < 0)
        return engine_transfer_unreachable(engine, CURLE_COULDNT_CONNECT, error);
    return fd_take(&fd);
}

/* Makes `curl` reach the engine, and forget any earlier request. */
static void aim(CURL *curl, const struct engine *engine, const char *url)
{
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, engine->socket_path);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, (long)REUSE_MAX_S);
}

int engine_transfer_unreachable(const struct engine *engine, CURLcode result, struct error *error)
{
    const char *path = engine->address;

    if (access(path, W_OK) < 0 && errno == EACCES)
        error_set(error,
                  "no permission to use the Docker socket %s; join its group "
                  "(`sudo usermod -aG docker $USER`, then log in again) or use rootless Docker",
                  path);
    else if (result == CURLE_COULDNT_CONNECT && engine->lifeline < 0)
        error_set(error,
                  "no Docker engine answers at %s; start one "
                  "(`sudo systemctl start docker`) or set DOCKER_HOST",
                  path);
    else
        error_set(error, "lost the Docker engine at %s (%s); check that it is running", path,
                  curl_easy_strerror(result));
    error->code = result == CURLE_ABORTED_BY_CALLBACK ? EINTR : ENOTCONN;
    return -1;
}

int engine_transfer_refused(long status, const char *body, struct error *error)
{
    AUTO_JSON cJSON *reply = cJSON_Parse(body);
    AUTO_FREE char *message = xstrdup(json_text_or(reply, "message", body));

    error_set(error, "%s", *text_trim(message) ? text_trim(message) : "the engine refused");
    error->code = status == 404 ? ENOENT : status == 409 ? EEXIST : 0;
    if (status == BRIDGE_UNREACHABLE)
        error->code = ENOTCONN;
    return -1;
}

void engine_transfer_prepare(struct engine_transfer *transfer, const struct engine_request *request,
                             long timeout_s)
{
    const int minor = transfer->engine->api_minor;
    /* Only the request that negotiates the version goes without one. */
    AUTO_FREE char *url = minor ? xasprintf("http://docker/v1.%d%s", minor, request->path)
                                : xasprintf("http://docker%s", request->path);
    const struct buf *tar = request->tar;
    CURL *curl = transfer->curl;

    transfer->on_progress = request->on_progress;
    transfer->context = request->context;
    transfer->json = request->json ? json_print(request->json) : xstrdup("");
    transfer->headers = curl_slist_append(curl_slist_append(NULL, "Expect:"),
                                          tar ? "Content-Type: application/x-tar"
                                              : "Content-Type: application/json");
    if (request->header)
        transfer->headers = curl_slist_append(transfer->headers, request->header);
    aim(curl, transfer->engine, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout_s);
    if (request->reply_headers) {
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, request->reply_headers);
    }
    interruption_watch(transfer->engine, curl);
    if (tar || text_equal(request->method, "POST")) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, tar ? tar->data : transfer->json);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                         (curl_off_t)(tar ? tar->length : strlen(transfer->json)));
    }
}

int engine_transfer_result(const struct engine_transfer *transfer, CURLcode result, cJSON **reply,
                           struct error *error)
{
    const long status = status_of(transfer->curl);

    if (result != CURLE_OK)
        return engine_transfer_unreachable(transfer->engine, result, error);
    if (status >= 400)
        return engine_transfer_refused(status, buf_text(&transfer->body), error);
    if (reply)
        *reply = cJSON_Parse(buf_text(&transfer->body));
    return 0;
}

void engine_transfer_free(struct engine_transfer *transfer)
{
    curl_slist_free_all(transfer->headers);
    free(transfer->json);
    buf_free(&transfer->body);
}
