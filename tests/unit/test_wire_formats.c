#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <openssl/ssl.h>
#include <string.h>

#include "base/text.h"
#include "gateway/parse/dns_message.h"
#include "gateway/parse/tls_hello.h"
#include "gateway/tunnel/host_filter.h"

#define QUERY_HEAD "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define BYTES(text) text, sizeof text - 1

static void a_query_gets_its_answer(void **state)
{
    static const char answer[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\1a\2bc\0\0\1\0\1"
                                 "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\x4d\0\1";
    AUTO_BUF struct buf reply = {0};
    struct dns_query query;

    assert_true(dns_parse_query(BYTES(QUERY_HEAD "\1a\2bc\0\0\1\0\1"), &query));
    assert_string_equal(query.name, "a.bc");
    dns_write_reply(&reply, &query, 0x7f4d0001);
    assert_int_equal(reply.length, sizeof answer - 1);
    assert_memory_equal(reply.data, answer, reply.length);
}

static void a_label_cannot_pose_as_two(void **state)
{
    struct dns_query query;

    assert_true(dns_parse_query(BYTES(QUERY_HEAD "\x08pypi.org\0\0\1\0\1"), &query));
    assert_string_equal(query.name, "pypi?org");
    assert_false(dns_parse_query(BYTES(QUERY_HEAD "\xc0\x0c\0\1\0\1"), &query));
    assert_false(dns_parse_query(BYTES(QUERY_HEAD "\1a\0\0\1"), &query));
}

static void real_hello(struct buf *out, const char *name)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    char *bytes;

    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(tls, name);
    SSL_connect(tls);
    const long length = BIO_get_mem_data(SSL_get_wbio(tls), &bytes);
    buf_add(out, bytes, (size_t)length);
    SSL_free(tls);
    SSL_CTX_free(context);
}

static void a_hello_is_read_however_it_is_split(void **state)
{
    AUTO_BUF struct buf hello = {0}, split = {0}, nameless = {0};
    char name[HOST_NAME_SIZE];

    real_hello(&hello, "Open.Example");
    for (size_t at = 5; at < hello.length; at++) {
        assert_int_equal(tls_hello_parse(hello.data, at, name), PARSE_INCOMPLETE);
        buf_add(&split, "\x16\3\1\0\1", 5);
        buf_add_char(&split, hello.data[at]);
    }
    assert_int_equal(tls_hello_parse(split.data, split.length, name), PARSE_COMPLETE);
    assert_string_equal(name, "open.example");

    struct host_filter filter = host_filter_start("open.example", 443);
    real_hello(&nameless, NULL);
    assert_int_equal(host_filter_pass(&filter, nameless.data, nameless.length), 0);
    assert_non_null(filter.refusal);
    host_filter_free(&filter);
}

static void ambiguous_requests_are_invalid(void **state)
{
    static const char *const heads[] = {
        "GET / HTTP/1.1\r\nHost: a\r\nHost: b",
        "GET / HTTP/1.1\r\nHost : a",
        "GET / HTTP/1.1\r\nA: b\r\n folded",
        "GET / HTTP/1.1\r\nA: b\nHost: c",
        "GET / HTTP/1.1\r\nA: b\rHost: c",
        "GET  / HTTP/1.1",
        "GET /a b HTTP/1.1",
        "GET /",
        "GET /a#b HTTP/1.1",
        "GET @evil/ HTTP/1.1",
        "CONNECT a:443 HTTP/1.1",
        "PRI * HTTP/2.0",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 1",
        "POST / HTTP/1.1\r\nContent-Length: +1",
        "POST / HTTP/1.1\r\nContent-Length: 99999999999999999999",
        "POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked",
    };

    for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
        AUTO_FREE char *text = xasprintf("%s\r\n\r\n", heads[i]);
        struct http_request request;

        assert_int_equal(http_parse_request(text, strlen(text), &request), PARSE_INVALID);
        http_request_free(&request);
    }
}

/* How much of a stream to port 80 passes when it arrives a byte at a time. */
static size_t passed_of(const char *text)
{
    struct host_filter filter = host_filter_start("a.test", 80);
    size_t passed = 0;

    for (size_t have = 1; have <= strlen(text); have++)
        passed += host_filter_pass(&filter, text + passed, have - passed);
    host_filter_free(&filter);
    return passed;
}

#define OURS "POST / HTTP/1.1\r\nHost: A.test:80\r\n"
#define CHUNKED OURS "Transfer-Encoding: chunked\r\n\r\n"
#define THEIRS "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"

static void the_screen_follows_bodies_to_the_next_request(void **state)
{
    for (const char *const *good = WORDS(OURS "\r\n", OURS "Content-Length: 32\r\n\r\n" THEIRS,
                                         CHUNKED "20;x=y\r\n" THEIRS "\r\n0\r\nA: b\r\n\r\n",
                                         OURS "Upgrade: websocket\r\n\r\n");
         *good; good++) {
        AUTO_FREE char *text = xasprintf("%s" THEIRS, *good);
        assert_int_equal(passed_of(text), strlen(*good));
    }
    assert_int_equal(passed_of(OURS "\r\n\x81\x01x"), strlen(OURS "\r\n"));
    assert_int_equal(passed_of(OURS "Upgrade: websocket\r\n\r\n\x81\x01x"), strlen(OURS) + 25);
    /* Python's server skips this byte as white space. */
    assert_int_equal(passed_of(OURS "Upgrade: websocket\r\n\r\n\x85" THEIRS), strlen(OURS) + 22);
    for (const char *const *bad =
             WORDS("1\nx", "0x1\r\n", " 1\r\n", "-1\r\n", "fffffffffffffffff\r\n");
         *bad; bad++) {
        AUTO_FREE char *text = xasprintf(CHUNKED "%s", *bad);
        assert_int_equal(passed_of(text), strlen(CHUNKED));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_gets_its_answer),
        cmocka_unit_test(a_label_cannot_pose_as_two),
        cmocka_unit_test(a_hello_is_read_however_it_is_split),
        cmocka_unit_test(ambiguous_requests_are_invalid),
        cmocka_unit_test(the_screen_follows_bodies_to_the_next_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
