#include "gateway/tls/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

#include "base/text.h"
#include "gateway/parse/tls_hello.h"
#include "gateway/tls/ca.h"

enum {
    RECORD_SIZE = 16 << 10, /* a whole TLS record, so that OpenSSL never keeps part of one back */
    OUTPUT_FULL = 256 << 10,
};

/* OpenSSL writes into our buffer, so that it never has to wait and many records share a send. */
static int queue_records(BIO *sink, const char *bytes, int count)
{
    struct tls_stream *stream = BIO_get_data(sink);

    buf_add(&stream->output, bytes, (size_t)count);
    return count;
}

static long control_sink(BIO *sink, int command, long number, void *pointer)
{
    (void)sink;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO *new_sink(struct tls_stream *stream)
{
    static BIO_METHOD *method;

    if (!method) {
        method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
        if (!method || !BIO_meth_set_write(method, queue_records) ||
            !BIO_meth_set_ctrl(method, control_sink))
            alloc_fail();
    }
    BIO *sink = BIO_new(method);
    if (!sink)
        alloc_fail();
    BIO_set_data(sink, stream);
    BIO_set_init(sink, 1);
    return sink;
}

static int check_server_name(SSL *tls, int *alert, void *context)
{
    struct gateway_client *client = SSL_get_app_data(tls);
    const char *asked = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    char name[HOST_NAME_SIZE];

    (void)context;
    if (asked && host_name_normalize(asked, strlen(asked), name) && text_equal(name, client->host))
        return SSL_TLSEXT_ERR_OK;
    AUTO_FREE char *reason =
        asked ? xasprintf("the TLS server name is %s, not %s", asked, client->host)
              : xstrdup("the TLS server name is missing");
    access_log_block(&client->log_entry, reason, asked ? FINDING_NAME_MISMATCH : NULL);
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* False while the client has sent nothing. */
static bool start(struct tls_stream *stream)
{
    struct gateway_client *client = stream->client;
    uint8_t first = 0;

    if (recv(client->fd, &first, 1, MSG_PEEK) < 0 && errno == EAGAIN)
        return false;
    stream->started = true;
    client->to.tls = first == TLS_RECORD_HANDSHAKE;
    if (!client->to.tls)
        return true;

    BIO *source = BIO_new_socket(client->fd, BIO_NOCLOSE);
    if (!source)
        alloc_fail();
    stream->tls = ca_accept(client->gateway->ca, client->host);
    SSL_set_bio(stream->tls, source, new_sink(stream));
    SSL_set_app_data(stream->tls, client);
    SSL_CTX_set_tlsext_servername_callback(SSL_get_SSL_CTX(stream->tls), check_server_name);
    return true;
}

/* These two return the count read, 0 if nothing is there yet, or -1 at the end. */
static ssize_t read_plain(const struct tls_stream *stream, char *block)
{
    const ssize_t got = recv(stream->client->fd, block, RECORD_SIZE, 0);

    if (got < 0 && errno == EAGAIN)
        return 0;
    return got > 0 ? got : -1;
}

static ssize_t read_secured(const struct tls_stream *stream, char *block)
{
    const bool established = SSL_is_init_finished(stream->tls);

    ERR_clear_error();
    const int got = SSL_read(stream->tls, block, RECORD_SIZE);
    if (got > 0)
        return got;
    if (SSL_get_error(stream->tls, got) == SSL_ERROR_WANT_READ)
        return 0;
    if (!established) {
        const char *cause = ERR_reason_error_string(ERR_peek_error());
        AUTO_FREE char *reason = xasprintf("the client gave up TLS: %s", cause ? cause : "it left");
        access_log_fail(&stream->client->log_entry, reason);
    }
    ERR_clear_error();
    return -1;
}

static bool wants_input(const struct tls_stream *stream)
{
    /* A full output stops reading too, since TLS answers some records by itself. */
    return !stream->ended && stream->input.length < HTTP_HEAD_MAX &&
           stream->output.length < (size_t)4 * OUTPUT_FULL;
}

static void fill(struct tls_stream *stream)
{
    char block[RECORD_SIZE];

    if (!stream->started && !start(stream))
        return;
    while (wants_input(stream)) {
        const ssize_t got = stream->tls ? read_secured(stream, block) : read_plain(stream, block);

        stream->ended = got < 0;
        if (got > 0) {
            buf_add(&stream->input, block, (size_t)got);
            explicit_bzero(block, (size_t)got); /* a subscriber's token comes this way */
        }
        if (got < RECORD_SIZE)
            return;
    }
}

static void flush(struct tls_stream *stream)
{
    while (stream->flushed < stream->output.length) {
        const ssize_t sent = send(stream->client->fd, stream->output.data + stream->flushed,
                                  stream->output.length - stream->flushed, 0);
        if (sent < 0 && errno == EAGAIN) {
            event_add(stream->writable, NULL);
            return;
        }
        if (sent < 0) {
            stream->failed = true;
            break;
        }
        stream->flushed += (size_t)sent;
    }
    buf_clear(&stream->output);
    stream->flushed = 0;
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct tls_stream *stream = context;

    (void)fd;
    if (what & EV_READ)
        fill(stream);
    flush(stream);
    stream->on_change(stream->context);
}

void tls_stream_open(struct tls_stream *stream, struct gateway_client *client,
                     void (*on_change)(void *context), void *context)
{
    *stream = (struct tls_stream){
        .client = client,
        .readable =
            loop_event(client->gateway->loop, client->fd, EV_READ | EV_PERSIST, on_ready, stream),
        .writable = loop_event(client->gateway->loop, client->fd, EV_WRITE, on_ready, stream),
        .on_change = on_change,
        .context = context,
    };
    event_add(stream->readable, NULL);
}

void tls_stream_close(struct tls_stream *stream)
{
    event_free(stream->readable);
    event_free(stream->writable);
    SSL_free(stream->tls);
    buf_free(&stream->input);
    buf_free(&stream->output);
}

void tls_stream_write(struct tls_stream *stream, const void *bytes, size_t count)
{
    if (count == 0)
        return;
    if (!stream->tls) {
        buf_add(&stream->output, bytes, count);
    } else if (SSL_write(stream->tls, bytes, (int)count) <= 0) {
        stream->failed = true;
        ERR_clear_error();
    }
    tls_stream_wake(stream);
}

bool tls_stream_is_full(const struct tls_stream *stream)
{
    return stream->output.length >= OUTPUT_FULL;
}

void tls_stream_wake(const struct tls_stream *stream)
{
    event_active(stream->writable, EV_WRITE, 0);
}

void tls_stream_settle(struct tls_stream *stream, bool idle)
{
    if (wants_input(stream))
        event_add(stream->readable, NULL);
    else
        event_del(stream->readable);
    if (idle && stream->input.length == 0)
        buf_free(&stream->input);
    if (idle && stream->output.length == 0)
        buf_free(&stream->output);
}

void tls_stream_finish(struct tls_stream *stream)
{
    if (stream->tls && SSL_is_init_finished(stream->tls)) {
        SSL_shutdown(stream->tls);
        ERR_clear_error();
    }
    tls_stream_wake(stream);
}
