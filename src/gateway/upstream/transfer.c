#include "gateway/upstream/transfer.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/curl_loop.h"
#include "base/file.h"
#include "base/socket.h"
#include "base/text.h"

enum {
    CONNECT_SECONDS_MAX = 30,
    CURL_CLOSES_DIALS = 0x075800, /* 7.88 does, and 7.81 does not */
    READ_AHEAD_SIZE = 128 << 10,
};

struct upstream {
    struct curl_loop loop;
    int roots_file;
    X509_STORE *roots;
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

/*
 * Had libcurl offered HTTP/2, it would speak it too. So we make the offer, and not in the handshake
 * with a proxy, which comes this way as well.
 */
static void negotiate_http2(const SSL *tls, int where, int result)
{
    static const unsigned char offer[] = "\x02h2\x08http/1.1";
    SSL_CTX *context = SSL_get_SSL_CTX(tls);
    struct upstream_transfer *transfer = SSL_CTX_get_app_data(context);
    const unsigned char *chosen;
    unsigned length;

    (void)result;
    if ((where & SSL_CB_HANDSHAKE_START) &&
        text_equal(SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name), transfer->client->host))
        SSL_set_alpn_protos((SSL *)(uintptr_t)tls, offer, sizeof offer - 1);
    if (where & SSL_CB_HANDSHAKE_DONE) {
        SSL_get0_alpn_selected(tls, &chosen, &length);
        transfer->agreed_on_http2 = length == 2 && memcmp(chosen, "h2", 2) == 0;
        SSL_CTX_set_info_callback(context, NULL); /* it may outlive the transfer */
    }
}

static CURLcode prepare_tls(CURL *easy, void *tls, void *context)
{
    struct upstream_transfer *transfer = context;
    struct upstream *upstream = transfer->upstream;

    (void)easy;
    if (!upstream->roots) {
        upstream->roots = load_roots(upstream->roots_file);
        fd_close(&upstream->roots_file);
    }
    SSL_CTX_set1_cert_store(tls, upstream->roots);
    /* A link's output may grow, and so move, between a write that had to wait and its repeat. */
    SSL_CTX_set_mode(tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (transfer->protocol == UPSTREAM_HTTP2) {
        SSL_CTX_set_app_data(tls, transfer);
        SSL_CTX_set_info_callback(tls, negotiate_http2);
        /*
         * This saves two reads and an acknowledgement for each record. It suits only a link, which
         * reads until OpenSSL has nothing; libcurl would wait on the socket with records unread.
         */
        SSL_CTX_set_read_ahead(tls, 1);
        SSL_CTX_set_default_read_buffer_len(tls, READ_AHEAD_SIZE);
    }
    return CURLE_OK;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
    struct upstream_transfer *transfer = context;

    (void)purpose;
    if (!transfer->unchecked && (!address_is_public(&peer->addr) || address_is_own(&peer->addr))) {
        transfer->refused = true;
        transfer->handlers.log_entry->address = address_format(&peer->addr);
        return CURL_SOCKET_BAD;
    }
    transfer->dialled = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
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

static long connect_seconds(const struct upstream_transfer *transfer)
{
    const int64_t timeout = transfer->client->gateway->config.timeout_seconds;

    return timeout < CONNECT_SECONDS_MAX ? (long)timeout : CONNECT_SECONDS_MAX;
}

static char *describe_failure(const struct upstream_transfer *transfer, CURLcode result)
{
    /* libcurl quotes a proxy's URL that it cannot use, password and all. */
    const bool detailed = *transfer->error && !strchr(transfer->error, '@');
    const char *detail = detailed ? transfer->error : curl_easy_strerror(result);

    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return xasprintf("%s; to trust a private CA, set network.ca_file", detail);
    case CURLE_OPERATION_TIMEDOUT:
        return xasprintf("no connection within %s (%s)",
                         units_duration(connect_seconds(transfer)).text, detail);
#if LIBCURL_VERSION_NUM >= 0x080600
    case CURLE_TOO_LARGE:
#endif
    case CURLE_OUT_OF_MEMORY: /* which is how older versions say it */
        return xstrdup("the head of its reply is too large");
    default:
        return xstrdup(detail);
    }
}

static int explain_failure(const struct upstream_transfer *transfer, CURLcode result)
{
    struct access_log_entry *log_entry = transfer->handlers.log_entry;
    const char *host = transfer->client->host;

    if (transfer->refused && !transfer->dialled) {
        AUTO_FREE char *reason = xasprintf(
            "%s resolves to %s, which is private or this machine's own; if that is intended, add "
            "the host to network.private",
            host, log_entry->address.text);
        access_log_block(log_entry, reason, FINDING_PRIVATE_ADDRESS);
        return 403;
    }
    AUTO_FREE char *cause = describe_failure(transfer, result);
    AUTO_FREE char *reason =
        xasprintf("%s failed%s: %s", host, transfer->proxied ? " through the proxy" : "", cause);

    access_log_fail(log_entry, reason);
    return result == CURLE_OPERATION_TIMEDOUT ? 504 : 502;
}

static void on_done(void *context, CURLcode result)
{
    const struct upstream_transfer *transfer = context;
    struct address_text *address = &transfer->handlers.log_entry->address;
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

    curl_loop_open(&upstream->loop, gateway->loop, on_done);
    upstream->roots_file = roots;
    return upstream;
}

static void set_transport(struct upstream_transfer *transfer)
{
    CURL *easy = transfer->easy;

    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, prepare_socket);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, connect_seconds(transfer));
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, prepare_tls);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, transfer);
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

/* In place of a lookup. The certificate must still be the name's, and open_socket() has its say. */
static void pin_address(struct upstream_transfer *transfer)
{
    const char *host = transfer->client->host;
    const char *address = gateway_config_address_for(&transfer->client->gateway->config, host);

    if (!address)
        return;
    const bool six = strchr(address, ':') != NULL;
    AUTO_FREE char *entry = xasprintf("%s::%s%s%s:", host, six ? "[" : "", address, six ? "]" : "");
    transfer->connect_to = curl_slist_append(NULL, entry);
    if (!transfer->connect_to)
        alloc_fail();
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_TO, transfer->connect_to);
}

struct upstream_transfer *upstream_transfer_new(const struct gateway_client *client,
                                                const char *url, bool direct,
                                                const struct upstream_transfer_handlers *handlers)
{
    const char *proxy =
        direct ? NULL
               : gateway_config_proxy_for(&client->gateway->config, client->host, client->to.port);
    struct upstream_transfer *transfer = xcalloc(1, sizeof *transfer);

    transfer->upstream = client->gateway->upstream;
    transfer->client = client;
    transfer->handlers = *handlers;
    transfer->proxied = proxy != NULL;
    transfer->unchecked = proxy || client->to.decision.private_permitted;
    transfer->easy = curl_easy_init();
    if (!transfer->easy)
        alloc_fail();
    set_transport(transfer);
    pin_address(transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, url);
    curl_easy_setopt(transfer->easy, CURLOPT_PROXY, proxy ? proxy : "");
    curl_easy_setopt(transfer->easy, CURLOPT_NOPROXY, "");
    return transfer;
}

void upstream_transfer_launch(const struct upstream_transfer *transfer)
{
    if (curl_multi_add_handle(transfer->upstream->loop.multi, transfer->easy) != CURLM_OK)
        alloc_fail();
}

void upstream_transfer_expect_more(const struct upstream_transfer *transfer, bool more)
{
    transfer->upstream->loop.flowing = more;
}

struct upstream_transfer *upstream_transfer_dial(const struct gateway_client *client,
                                                 enum upstream_protocol protocol,
                                                 const struct upstream_transfer_handlers *handlers)
{
    const bool tls = protocol != UPSTREAM_OPAQUE && client->to.tls;
    AUTO_FREE char *url =
        xasprintf("%s://%s:%u/", tls ? "https" : "http", client->host, client->to.port);
    struct upstream_transfer *transfer = upstream_transfer_new(client, url, false, handlers);

    transfer->protocol = protocol;
    transfer->is_dial = true;
    if (protocol == UPSTREAM_OPAQUE) /* a tunnel ends as its client ends it */
        curl_easy_setopt(transfer->easy, CURLOPT_SOCKOPTFUNCTION, NULL);
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(transfer->easy, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPPROXYTUNNEL, (long)transfer->proxied);
    upstream_transfer_launch(transfer);
    return transfer;
}

int upstream_transfer_socket(const struct upstream_transfer *transfer)
{
    const char *proxy = transfer->client->gateway->config.proxy;
    curl_socket_t fd = CURL_SOCKET_BAD;

    if (transfer->proxied && strncasecmp(proxy, "https:", strlen("https:")) == 0) {
        access_log_fail(transfer->handlers.log_entry,
                        "an `allow` host needs an http:// or SOCKS proxy");
        return -1;
    }
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &fd);
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

char *upstream_transfer_authority(const struct gateway_client *client)
{
    return client->to.port == (client->to.tls ? PORT_HTTPS : PORT_HTTP)
               ? xstrdup(client->host)
               : xasprintf("%s:%u", client->host, client->to.port);
}

int upstream_transfer_blame(const struct gateway_client *client, const char *cause,
                            struct access_log_entry *log_entry)
{
    AUTO_FREE char *reason = xasprintf("%s failed: %s", client->host, cause);

    access_log_fail(log_entry, reason);
    return 502;
}

/*
 * An older libcurl keeps a dial's socket open after its handle has gone, for as long as the host
 * does. So the socket gives way to a descriptor that is readable, which libcurl takes for a dead
 * connection's and closes at a later dial.
 */
static void release_dialled_socket(CURL *easy)
{
    curl_socket_t fd = CURL_SOCKET_BAD;

    if (curl_version_info(CURLVERSION_NOW)->version_num >= CURL_CLOSES_DIALS ||
        curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &fd) != CURLE_OK || fd == CURL_SOCKET_BAD)
        return;
    AUTO_CLOSE int stand_in = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stand_in >= 0)
        dup3(stand_in, fd, O_CLOEXEC);
}

void upstream_transfer_free(struct upstream_transfer *transfer)
{
    if (!transfer)
        return;
    if (transfer->is_dial)
        release_dialled_socket(transfer->easy);
    curl_multi_remove_handle(transfer->upstream->loop.multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->connect_to);
    free(transfer);
}
