#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/strv.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/parse/reply_scan.h"
#include "gateway/policy/read_budget.h"

#define JSON_HEAD "HTTP/1.1 200 OK\r\ncontent-type: Application/JSON; charset=utf-8\r\n"
#define HASH "0123456789abcdef0123456789abcdef"

static struct read_budget budget;

static int fill_budget(void **state)
{
    budget = (struct read_budget){0};
    read_budget_renew(&budget, MIB);
    return 0;
}

static int free_budget(void **state)
{
    read_budget_free(&budget);
    return 0;
}

/* What it cost, or -1 if it was refused. */
static int64_t pay(const char *text)
{
    struct read_bill bill = {0};

    read_budget_bill_text(&budget, text, &bill);
    return read_budget_pay(&budget, &bill) ? bill.cost : -1;
}

static void only_what_is_new_is_paid_for(void **state)
{
    assert_int_equal(pay("/simple/first/"), strlen("/simple/first/"));
    assert_int_equal(pay("/simple/first/"), 0);
    assert_in_range(pay("/simple/second/"), strlen("second"), strlen("/simple/second/") - 1);
    assert_int_equal(pay("/simple/third/"), strlen("third"));
}

static void a_refusal_spends_nothing_and_is_no_first_time(void **state)
{
    read_budget_renew(&budget, 10);
    assert_int_equal(pay("/more-than-ten-bytes"), -1);
    assert_int_equal(pay("/more-than-ten-bytes"), -1);
    assert_int_equal(pay("/ten-bytes"), 10);
    assert_int_equal(pay("/x"), -1);
    assert_int_equal(pay("/ten-bytes"), 0);
    read_budget_renew(&budget, 100);
    assert_true(pay("/more-than-ten-bytes") > 0);
}

/* Each message has 100 random bytes, spelt by `spell`. None may go for less than that. */
static void assert_no_alphabet(void (*spell)(struct buf *out, unsigned byte))
{
    unsigned seed = 1;

    for (int message = 0; message < 200; message++) {
        AUTO_BUF struct buf text = {0};

        for (int i = 0; i < 100; i++)
            spell(&text, rand_r(&seed) % 256);
        assert_true(pay(text.data) >= 100);
    }
}

static void as_word(struct buf *out, unsigned byte)
{
    buf_printf(out, "/" HASH "%u", byte);
}

static void as_separators(struct buf *out, unsigned byte)
{
    for (int shift = 0; shift < 8; shift += 2)
        buf_add_char(out, "/?&="[(byte >> shift) & 3]);
}

static void old_words_are_no_alphabet(void **state)
{
    assert_no_alphabet(as_word);
    assert_no_alphabet(as_separators);
}

static void nor_are_offered_words(void **state)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        AUTO_FREE char *word = xasprintf(HASH "%u", byte);
        read_budget_offer(&budget, word);
    }
    assert_no_alphabet(as_word);
}

static void an_offered_url_is_free_in_two_spellings_only(void **state)
{
    read_budget_offer(&budget, "https://cdn.example:8443/f?Signature=a%7eb%2fc#sha256=1");
    assert_int_equal(pay("cdn.example"), 0);
    assert_int_equal(pay("/f?Signature=a%7eb%2fc"), 0);
    assert_int_equal(pay("/f?Signature=a~b%2Fc"), 0);
    assert_true(pay("/f?Signature=%61~b%2Fc") > 0);

    read_budget_offer(&budget, "href='/in/single/quotes'");
    read_budget_offer(&budget, "/relative?name=UTF-8''x");
    assert_int_equal(pay("/in/single/quotes"), 0);
    assert_int_equal(pay("/relative?name=UTF-8''x"), 0);
}

static void words_are_offered_only_if_asked(void **state)
{
    read_budget_offer_url(&budget, "first" HASH);
    read_budget_offer(&budget, "id=second" HASH ";");
    assert_true(pay("/first" HASH) > (int64_t)strlen(HASH));
    assert_in_range(pay("/second" HASH), 1, 4);
}

static void nothing_costs_more_than_its_length(void **state)
{
    read_budget_offer(&budget, "https://a/");
    assert_int_equal(pay("/a/"), strlen("/a/"));
}

static void a_set_keeps_the_latest(void **state)
{
    struct fingerprint_set set = {0};
    const uint64_t last = 2 * FINGERPRINTS_KEPT + 1;

    for (uint64_t number = 1; number <= last; number++)
        fingerprint_set_add(&set, fingerprint_of(&budget.key, &number, sizeof number));
    for (uint64_t number = 1; number <= last + 1; number++)
        assert_int_equal(
            fingerprint_set_has(&set, fingerprint_of(&budget.key, &number, sizeof number)),
            number > FINGERPRINTS_KEPT && number <= last);
    fingerprint_set_free(&set);
}

static void collect(void *tokens, const char *token)
{
    if (strstr(token, HASH))
        strv_add(tokens, token);
}

/* The tokens that hold HASH, whatever the size of the pieces. */
static void assert_found(const char *head, const void *body, size_t length, const char *expected)
{
    for (size_t piece = 1; piece < 2 * length; piece *= 7) {
        AUTO_STRV struct strv tokens = {0};
        struct reply_scan *scan = reply_scan_new(collect, &tokens);

        reply_scan_head(scan, head);
        for (size_t at = 0; at < length; at += piece)
            reply_scan_feed(scan, (const char *)body + at,
                            length - at < piece ? length - at : piece);
        reply_scan_end(scan);
        reply_scan_free(scan);
        AUTO_FREE char *found = strv_join(&tokens, " ");
        assert_string_equal(found, expected);
    }
}

static void tokens_are_found_in_heads_and_text(void **state)
{
    static const char body[] = "{\"a\":\"\\/" HASH "?b\\u0026c&amp;d&e\"}<p>" HASH;

    assert_found(JSON_HEAD "ETag: \"" HASH "1\"\r\n\r\n", body, strlen(body),
                 HASH "1 /" HASH "?b&c&d&e " HASH);
    assert_found("HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n\r\n", body, strlen(body),
                 "");
    assert_found(JSON_HEAD "Content-Encoding: br\r\n\r\n", body, strlen(body), "");
    assert_found(JSON_HEAD "Content-Encoding: gzip\r\n\r\n", body, strlen(body), "");
}

static void a_compressed_body_is_read_up_to_the_limit(void **state)
{
    static const char first[] = HASH "1 ", overlong[] = HASH "2", last[] = HASH "3 ";
    const size_t length = REPLY_SCAN_BODY_MAX + 100;
    AUTO_FREE char *body = xcalloc(1, length);
    uLongf size = compressBound(length);
    AUTO_FREE char *packed = xcalloc(1, size);

    memset(body + 1000, 'a', REPLY_SCAN_TOKEN_MAX + 1);
    memcpy(body + 1000, overlong, strlen(overlong));
    memcpy(body + REPLY_SCAN_BODY_MAX - strlen(first), first, strlen(first));
    memcpy(body + REPLY_SCAN_BODY_MAX, last, strlen(last));
    assert_int_equal(compress((Bytef *)packed, &size, (const Bytef *)body, length), Z_OK);
    assert_found(JSON_HEAD "Content-Encoding: deflate\r\n\r\n", packed, size, HASH "1");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fill_budget, free_budget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_what_is_new_is_paid_for),
        TEST(a_refusal_spends_nothing_and_is_no_first_time),
        TEST(old_words_are_no_alphabet),
        TEST(nor_are_offered_words),
        TEST(an_offered_url_is_free_in_two_spellings_only),
        TEST(words_are_offered_only_if_asked),
        TEST(nothing_costs_more_than_its_length),
        TEST(a_set_keeps_the_latest),
        TEST(tokens_are_found_in_heads_and_text),
        TEST(a_compressed_body_is_read_up_to_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
