#include "gateway/upstream.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "gateway/curl_loop.h"

enum {
    BUFFER_SIZE = 64 << 10,
    BULK_SIZE = 8 << 10, /* a piece this large is probably followed by more */
    POOL_IDLE_SECONDS = 60,
};

struct upstream {
    struct curl_loop loop;
    int roots_file;
    X509_STORE *roots;
};

struct transfer {
    struct upstream *upstream;
    const struct client *client;
    struct transfer_handlers handlers;
    CURL *easy;
    struct curl_slist *fields;
    const struct spool *body;
    int64_t offset;
    int64_t progress;
    bool proxied;
    bool unchecked; /* it may dial any address */
    bool dialled;
    bool refused;
    bool paused;
    char error[CURL_ERROR_SIZE];
};

/* Parsing a machine's roots takes tens of milliseconds, so it is done once, and only if needed. */
static X509_STORE *load_roots(int file)
{
    AUTO_BUF struct buf text = {0};
    X509_STORE *store = X509_STORE_new();

    fd_read_all(file, &text);
    BIO *source = BIO_new_mem_buf(buf_text(&text), (int)text.length);
    if (!store || !source)
        alloc_fail();
    while (!BIO_eof(source)) {
        X509 *root = PEM_read_bio_X509(source, NULL, NULL, NULL);
        if (root)
            X509_STORE_add_cert(store, root);
        X509_free(root);
    }
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    BIO_free(source);
    ERR_clear_error();
    return store;
}

static CURLcode trust_roots(CURL *easy, void *tls, void *context)
{
    struct upstream *upstream = context;

    (void)easy;
    if (!upstream->roots) {
        upstream->roots = load_roots(upstream->roots_file);
        fd_close(&upstream->roots_file);
    }
    SSL_CTX_set1_cert_store(tls, upstream->roots);
    return CURLE_OK;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
    struct transfer *transfer = context;

    (void)purpose;
    if (!transfer->unchecked && (!address_is_public(&peer->addr) || address_is_own(&peer->addr))) {
        transfer->refused = true;
        transfer->handlers.outcome->address = address_format(&peer->addr);
        return CURL_SOCKET_BAD;
    }
    transfer->dialled = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static int explain_failure(const struct transfer *transfer, CURLcode result)
{
    struct outcome *outcome = transfer->handlers.outcome;
    const char *host = transfer->client->host;

    if (transfer->refused && !transfer->dialled) {
        AUTO_FREE char *reason = xasprintf(
            "%s resolves to %s, which is private or this machine's own; if that is intended, add "
            "the host to network.private",
            host, outcome->address.text);
        outcome_block(outcome, reason, FINDING_PRIVATE_ADDRESS);
        return 403;
    }
    /* libcurl quotes a proxy's URL that it cannot use, password and all. */
    const bool detailed = *transfer->error && !strchr(transfer->error, '@');
    AUTO_FREE char *reason = xasprintf(
        "%s failed%s: %s%s", host, transfer->proxied ? " through the proxy" : "",
        detailed ? transfer->error : curl_easy_strerror(result),
        result == CURLE_PEER_FAILED_VERIFICATION ? "; to trust a private CA, set network.ca_file"
                                                 : "");
    outcome_fail(outcome, reason);
    return result == CURLE_OPERATION_TIMEDOUT ? 504 : 502;
}

static void on_done(void *context, CURLcode result)
{
    const struct transfer *transfer = context;
    struct address_text *address = &transfer->handlers.outcome->address;
    char *dialled = NULL;

    curl_easy_getinfo(transfer->easy, CURLINFO_PRIMARY_IP, &dialled);
    if (!text_is_empty(dialled))
        snprintf(address->text, sizeof address->text, "%s", dialled);
    transfer->handlers.on_done(transfer->handlers.context,
                               result == CURLE_OK ? 0 : explain_failure(transfer, result));
}

struct upstream *upstream_new(const struct gateway *gateway, int roots)
{
    struct upstream *upstream = xcalloc(1, sizeof *upstream);

    curl_loop_open(&upstream->loop, gateway, on_done);
    upstream->roots_file = roots;
    return upstream;
}

CURLSH *upstream_pool_new(void)
{
    CURLSH *pool = curl_share_init();

    if (!pool || curl_share_setopt(pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) != CURLSHE_OK)
        alloc_fail();
    return pool;
}

static void set_transport(struct transfer *transfer)
{
    CURL *easy = transfer->easy;

    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)UPSTREAM_CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, trust_roots);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, transfer->upstream);
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, NULL);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    /* Otherwise, dropping a transfer waits for its lookup, and the whole gateway with it. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

static struct transfer *new_transfer(const struct client *client, const char *url, bool direct,
                                     const struct transfer_handlers *handlers)
{
    const char *proxy =
        direct ? NULL : broker_proxy_for(&client->gateway->broker, client->host, client->to.port);
    struct transfer *transfer = xcalloc(1, sizeof *transfer);

    transfer->upstream = client->gateway->upstream;
    transfer->client = client;
    transfer->handlers = *handlers;
    transfer->proxied = proxy != NULL;
    transfer->unchecked = proxy || client->to.decision.private_permitted;
    transfer->easy = curl_easy_init();
    if (!transfer->easy)
        alloc_fail();
    set_transport(transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, url);
    curl_easy_setopt(transfer->easy, CURLOPT_PROXY, proxy ? proxy : "");
    curl_easy_setopt(transfer->easy, CURLOPT_NOPROXY, "");
    return transfer;
}

static struct transfer *launch(struct transfer *transfer)
{
    if (curl_multi_add_handle(transfer->upstream->loop.multi, transfer->easy) != CURLM_OK)
        alloc_fail();
    return transfer;
}

struct transfer *transfer_dial(const struct client *client,
                               const struct transfer_handlers *handlers)
{
    AUTO_FREE char *url = xasprintf("http://%s:%u/", client->host, client->to.port);
    struct transfer *transfer = new_transfer(client, url, false, handlers);

    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPPROXYTUNNEL, (long)transfer->proxied);
    return launch(transfer);
}

int transfer_socket(const struct transfer *transfer)
{
    curl_socket_t fd = CURL_SOCKET_BAD;

    if (transfer->proxied && text_starts(transfer->client->gateway->broker.proxy, "https:")) {
        outcome_fail(transfer->handlers.outcome, "an `allow` host needs an http:// or SOCKS proxy");
        return -1;
    }
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &fd);
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;

    transfer->progress++;
    return transfer->handlers.on_header(transfer->handlers.context, line, size * count) ? count : 0;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const size_t taken =
        transfer->handlers.on_body(transfer->handlers.context, bytes, size * count);

    transfer->progress++;
    transfer->paused = taken == CURL_WRITEFUNC_PAUSE;
    transfer->upstream->loop.flowing = taken == count && count >= BULK_SIZE;
    return taken;
}

static size_t give_body(char *out, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    const ssize_t got = spool_read(transfer->body, out, size * count, transfer->offset);

    if (got < 0)
        return CURL_READFUNC_ABORT;
    transfer->progress++;
    transfer->offset += got;
    transfer->handlers.outcome->sent = transfer->offset;
    return (size_t)got;
}

static int rewind_body(void *context, curl_off_t offset, int origin)
{
    struct transfer *transfer = context;

    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    transfer->offset = 0;
    return CURL_SEEKFUNC_OK;
}

static void set_request(struct transfer *transfer, const struct fetch *fetch)
{
    CURL *easy = transfer->easy;

    STRV_FOREACH(line, fetch->fields) {
        transfer->fields = curl_slist_append(transfer->fields, line);
        if (!transfer->fields)
            alloc_fail();
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->fields);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, fetch->method);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)text_equal(fetch->method, "HEAD"));
    if (!fetch->body)
        return;
    transfer->body = fetch->body;
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)fetch->body->length);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, transfer);
}

struct transfer *transfer_fetch(const struct client *client, const struct fetch *fetch,
                                const struct transfer_handlers *handlers)
{
    const struct broker *broker = &client->gateway->broker;
    const bool aliased = broker->relay_origin && text_equal(client->host, broker->relay_host);
    AUTO_FREE char *url = aliased ? xasprintf("%s%s", broker->relay_origin, fetch->target)
                                  : xasprintf("%s://%s:%u%s", client->to.tls ? "https" : "http",
                                              client->host, client->to.port, fetch->target);
    struct transfer *transfer = new_transfer(client, url, aliased, handlers);
    CURL *easy = transfer->easy;

    set_request(transfer, fetch);
    curl_easy_setopt(easy, CURLOPT_SHARE, fetch->pool);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)fetch->once);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)fetch->once);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)POOL_IDLE_SECONDS);
    /* A paused HTTP/2 transfer would go on filling memory. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    return launch(transfer);
}

void transfer_resume(struct transfer *transfer)
{
    if (!transfer->paused)
        return;
    transfer->paused = false;
    curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
}

bool transfer_has_asked(const struct transfer *transfer)
{
    long size = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &size);
    return size > 0;
}

int64_t transfer_progress(const struct transfer *transfer)
{
    return transfer->progress;
}

void transfer_free(struct transfer *transfer)
{
    if (!transfer)
        return;
    curl_multi_remove_handle(transfer->upstream->loop.multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    for (const struct curl_slist *field = transfer->fields; field; field = field->next)
        explicit_bzero(field->data, strlen(field->data));
    curl_slist_free_all(transfer->fields);
    free(transfer);
}
