#include "gateway/fetch.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/socket.h"
#include "base/text.h"

enum {
    BUFFER_SIZE = 64 << 10,
    BULK_SIZE = 8 << 10, /* a piece this large is probably followed by more */
    POOL_IDLE_SECONDS = 60,
};

struct fetch {
    struct transfer *transfer;
    struct fetch_handlers handlers;
    struct curl_slist *fields;
    const struct spool *body;
    int64_t offset;
    bool paused;
    struct event *watchdog;
    int64_t moved_ms; /* when bytes last moved, either way */
};

CURLSH *fetch_pool_new(void)
{
    CURLSH *pool = curl_share_init();

    if (!pool || curl_share_setopt(pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) != CURLSHE_OK)
        alloc_fail();
    return pool;
}

static void on_watchdog(evutil_socket_t fd, short what, void *context)
{
    const struct fetch *fetch = context;
    const struct client *client = fetch->transfer->client;
    const struct transfer_handlers *handlers = &fetch->handlers.transfer;
    const int64_t seconds = client->gateway->broker.timeout_seconds;
    /* Until there is a connection to ask on, libcurl keeps the time. */
    const int64_t silent_ms = fetch_has_asked(fetch) ? clock_ms() - fetch->moved_ms : 0;
    const int64_t left_ms = seconds * 1000 - silent_ms;

    (void)fd;
    (void)what;
    if (left_ms > 0) {
        loop_arm(fetch->watchdog, left_ms);
        return;
    }
    AUTO_FREE char *reason =
        xasprintf("%s %s for %s; to wait longer, set network.timeout",
                  fetch->paused ? "the client" : client->host,
                  fetch->paused ? "read nothing" : "was silent", units_duration(seconds).text);
    outcome_fail(handlers->outcome, reason);
    handlers->on_done(handlers->context, 504);
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    struct fetch *fetch = context;

    fetch->moved_ms = clock_ms();
    return fetch->handlers.on_header(fetch->handlers.transfer.context, line, size * count) ? count
                                                                                           : 0;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct fetch *fetch = context;
    const size_t taken =
        fetch->handlers.on_body(fetch->handlers.transfer.context, bytes, size * count);

    fetch->moved_ms = clock_ms();
    fetch->paused = taken == CURL_WRITEFUNC_PAUSE;
    transfer_expect_more(fetch->transfer, taken == count && count >= BULK_SIZE);
    return taken;
}

static size_t give_body(char *out, size_t size, size_t count, void *context)
{
    struct fetch *fetch = context;
    const ssize_t got = spool_read(fetch->body, out, size * count, fetch->offset);

    if (got < 0)
        return CURL_READFUNC_ABORT;
    fetch->moved_ms = clock_ms();
    fetch->offset += got;
    fetch->handlers.transfer.outcome->sent = fetch->offset;
    return (size_t)got;
}

static int rewind_body(void *context, curl_off_t offset, int origin)
{
    struct fetch *fetch = context;

    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    fetch->offset = 0;
    return CURL_SEEKFUNC_OK;
}

/*
 * We close once a reply is whole or given up, so a reset loses nothing. An orderly close would hold
 * one of this machine's ports for a minute, and a flood would use them up.
 */
static int prepare_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    socket_reset_on_close(fd);
    return CURL_SOCKOPT_OK;
}

static void set_connection(const struct fetch *fetch, const struct fetch_request *request)
{
    CURL *easy = fetch->transfer->easy;

    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, prepare_socket);
    curl_easy_setopt(easy, CURLOPT_SHARE, request->pool);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->once);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)request->once);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)POOL_IDLE_SECONDS);
    /* A paused HTTP/2 transfer would go on filling memory. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
}

static void set_request(struct fetch *fetch, const struct fetch_request *request)
{
    CURL *easy = fetch->transfer->easy;

    STRV_FOREACH(line, request->fields) {
        fetch->fields = curl_slist_append(fetch->fields, line);
        if (!fetch->fields)
            alloc_fail();
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, fetch->fields);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
    if (!request->body)
        return;
    fetch->body = request->body;
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body->length);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(easy, CURLOPT_READDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, fetch);
}

static void set_reply(struct fetch *fetch)
{
    CURL *easy = fetch->transfer->easy;

    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
}

struct fetch *fetch_start(const struct client *client, const struct fetch_request *request,
                          const struct fetch_handlers *handlers)
{
    const struct broker *broker = &client->gateway->broker;
    const bool aliased = broker->relay_origin && text_equal(client->host, broker->relay_host);
    AUTO_FREE char *url = aliased ? xasprintf("%s%s", broker->relay_origin, request->target)
                                  : xasprintf("%s://%s:%u%s", client->to.tls ? "https" : "http",
                                              client->host, client->to.port, request->target);
    struct fetch *fetch = xcalloc(1, sizeof *fetch);

    *fetch = (struct fetch){
        .transfer = transfer_new(client, url, aliased, &handlers->transfer),
        .handlers = *handlers,
        .watchdog = loop_timer(client->gateway->loop, on_watchdog, fetch),
        .moved_ms = clock_ms(),
    };
    loop_arm(fetch->watchdog, broker->timeout_seconds * 1000);
    set_connection(fetch, request);
    set_request(fetch, request);
    set_reply(fetch);
    transfer_launch(fetch->transfer);
    return fetch;
}

void fetch_resume(struct fetch *fetch)
{
    if (!fetch->paused)
        return;
    fetch->paused = false;
    curl_easy_pause(fetch->transfer->easy, CURLPAUSE_CONT);
}

bool fetch_has_asked(const struct fetch *fetch)
{
    long size = 0;

    curl_easy_getinfo(fetch->transfer->easy, CURLINFO_REQUEST_SIZE, &size);
    return size > 0;
}

void fetch_free(struct fetch *fetch)
{
    if (!fetch)
        return;
    transfer_free(fetch->transfer);
    event_free(fetch->watchdog);
    for (const struct curl_slist *field = fetch->fields; field; field = field->next)
        explicit_bzero(field->data, strlen(field->data));
    curl_slist_free_all(fetch->fields);
    free(fetch);
}
