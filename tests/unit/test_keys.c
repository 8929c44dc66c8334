/* Our key and the paste key, in each encoding and wherever the input is split. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/text.h"
#include "config/key.h"
#include "terminal/keys.h"

#define USUAL "ctrl-\\"

/* Writes what passes, with <ours> and <paste> for the keys. */
static void feed(struct keys *keys, const char *bytes, size_t count, struct buf *seen)
{
    AUTO_BUF struct buf key = {0};

    for (size_t taken = 0; taken < count;) {
        enum keys_event event;

        taken += keys_feed(keys, bytes + taken, count - taken, seen, &event, &key);
        if (event != KEYS_NONE)
            buf_add_text(seen, event == KEYS_OURS ? "<ours>" : "<paste>");
    }
}

static void stay_silent(struct keys *keys, int milliseconds, struct buf *seen)
{
    for (int waited = 0; waited < milliseconds && keys_are_held(keys); waited += KEYS_PATIENCE_MS)
        keys_flush(keys, seen);
}

static void expect(const char *name, const char *typed, const char *wanted)
{
    for (size_t split = 0; split <= strlen(typed); split++) {
        struct keys *keys = keys_new(name);
        AUTO_BUF struct buf seen = {0};

        feed(keys, typed, split, &seen);
        feed(keys, typed + split, strlen(typed) - split, &seen);
        stay_silent(keys, 2000, &seen);
        assert_false(keys_are_held(keys));
        assert_string_equal(buf_text(&seen), wanted ? wanted : typed);
        keys_free(keys);
    }
}

static void expect_each(const char *name, const char *const *typed, const char *wanted)
{
    for (; *typed; typed++)
        expect(name, *typed, wanted);
}

static void a_key_is_named_in_any_usual_way(void **state)
{
    static const char *const cases[][2] = {
        {"ctrl-q", "Ctrl-Q"}, {"Ctrl+Q", "Ctrl-Q"},          {"^Q", "Ctrl-Q"},
        {"C-q", "Ctrl-Q"},    {" Control + q ", "Ctrl-Q"},   {"^\\", "Ctrl-\\"},
        {"^^", "Ctrl-^"},     {"ctrl-space", "Ctrl-Space"},  {"F12", "F12"},
        {"None", "none"},     {"ctrl-backslash", "Ctrl-\\"},
    };
    struct error error;
    struct key_code key, again;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(key_parse(cases[i][0], &key, &error), 0);
        assert_string_equal(key_format(key).text, cases[i][1]);
        assert_int_equal(key_parse(cases[i][1], &again, &error), 0);
        assert_int_equal(again.number, key.number);
    }
}

static void a_key_that_programs_need_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"ctrl-c", "Ctrl-C interrupts"},
        {"^V", "pastes an image"},
        {"C-m", "Enter"},
        {"ctrl-[", "Esc"},
        {"q", "not a key"},
        {"", "not a key"},
        {"f13", "not a key"},
        {"f0", "not a key"},
        {"ctrl-", "not a key"},
        {"ctrl-shift-q", "not a key"},
        {"ctrl-é", "not a key"},
        {"alt-q", "not a key"},
    };
    struct error error;
    struct key_code key;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(key_parse(cases[i][0], &key, &error), -1);
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

static void both_keys_are_found_in_every_encoding(void **state)
{
    expect_each(USUAL,
                WORDS("\x1c", "\033[92;5u", "\033[92;5:1u", "\033[92;69u", "\033[92;197u",
                      "\033[27;5;92~", "\033[52;5u", "\033[1105::92;5u", "\033[55:92;6u"),
                "<ours>");
    expect_each(USUAL,
                WORDS("\x16", "\033[118;5u", "\033[118;133u", "\033[118;5:2u", "\033[27;5;118~",
                      "\033[27;5;86~", "\033[1084::118;5u", "\033[118::46;5u"),
                "<paste>");
    expect_each("f12", WORDS("\033[24~", "\033[24;129~", "\033[24;1:1~"), "<ours>");
    expect_each("f1", WORDS("\033OP", "\033[P", "\033[1;65P", "\033[11~", "\033[[A"), "<ours>");
    expect_each("ctrl-^", WORDS("\x1e", "\033[54;6u", "\033[27;6;94~"), "<ours>");
    expect(USUAL, "a\x1c\x16\033\x1cz", "a<ours><paste>\033<ours>z");
}

static void the_paste_key_keeps_its_bytes(void **state)
{
    struct keys *keys = keys_new("none");
    AUTO_BUF struct buf passed = {0}, key = {0};
    enum keys_event event;

    buf_add_text(&key, "earlier");
    assert_int_equal(keys_feed(keys, "\x1c\033[118;5uz", 10, &passed, &event, &key), 9);
    assert_string_equal(buf_text(&passed), "\x1c");
    assert_string_equal(buf_text(&key), "\033[118;5u");
    keys_free(keys);
}

static void holding_or_releasing_our_key_does_nothing(void **state)
{
    expect(USUAL, "\033[92;5u\033[92;5:2u\033[92;5:3u", "<ours>");
    expect(USUAL, "\033[118;5:3u", NULL);
}

static void other_keys_and_replies_pass_exactly(void **state)
{
    expect_each(USUAL,
                WORDS("\033", "\033\033", "\033[", "\033[92", "é\033[A\033OP\033x", "\033\x16",
                      "\033[118u", "\033[118;6u", "\033[118;7u", "\033[107::118;5u", "\033[?92;5u",
                      "\033[92;5R", "\033[<0;92;5M", "\033[4294967388;5u", "\033[27;5;92$~"),
                NULL);
    expect_each("f3", WORDS("\033[1;1R", "\033[R"), NULL);
    expect_each("f4", WORDS("\033[?1;1S", "\033[1;5S"), NULL);
}

static void what_is_pasted_or_reported_is_no_key(void **state)
{
    static const char *const wrappers[][2] = {
        {"\033[200~\033[92;5u\033[201", "\033\033[201~"},
        {"\033]l", "\a"},
        {"\033]l", "\033\\"},
        {"\033P\a", "\033\\"},
        {"\033_", "\033\\"},
        {"\033^", "\033\\"},
        {"\033X", "\033\\"},
        {"\033[M ", ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
        AUTO_FREE char *typed = xasprintf("%s\x1c\x16%s\x1c", wrappers[i][0], wrappers[i][1]);
        AUTO_FREE char *wanted = xasprintf("%.*s<ours>", (int)strlen(typed) - 1, typed);

        expect(USUAL, typed, wanted);
    }
}

static void esc_passes_at_the_first_pause_and_may_still_start_a_reply(void **state)
{
    struct keys *keys = keys_new(USUAL);
    AUTO_BUF struct buf seen = {0};

    feed(keys, "\033", 1, &seen);
    keys_flush(keys, &seen);
    assert_string_equal(buf_text(&seen), "\033");
    feed(keys, "]l\x16\a\033[92", 8, &seen);
    stay_silent(keys, 200, &seen);
    feed(keys, ";5u", 3, &seen);
    assert_string_equal(buf_text(&seen), "\033]l\x16\a<ours>");
    keys_free(keys);
}

static void what_never_ends_does_not_keep_our_key_from_an_impatient_user(void **state)
{
    for (const char *const *start = WORDS("\033]", "\033P", "\033[200~"); *start; start++) {
        struct keys *keys = keys_new(USUAL);
        AUTO_BUF struct buf seen = {0};

        feed(keys, *start, strlen(*start), &seen);
        for (int press = 0; press < 10; press++) {
            stay_silent(keys, 200, &seen);
            feed(keys, "\x1c", 1, &seen);
        }
        assert_true(text_ends(buf_text(&seen), "<ours>"));
        keys_free(keys);
    }
}

static void a_long_paste_over_a_slow_link_stays_a_paste(void **state)
{
    static const char piece[] = "a piece of a long text, with \x1c and \x16 in it";
    struct keys *keys = keys_new(USUAL);
    AUTO_BUF struct buf seen = {0};

    feed(keys, "\033[200~", 6, &seen);
    for (int i = 0; i < 20; i++) {
        stay_silent(keys, 1000, &seen);
        feed(keys, piece, strlen(piece), &seen);
    }
    assert_null(strchr(buf_text(&seen), '<'));
    keys_free(keys);
}

static void any_mix_gives_the_same_however_it_is_split(void **state)
{
    static const char *const pieces[][2] = {
        {"x", "x"},
        {"\x1c", "<ours>"},
        {"\033[118;5u", "<paste>"},
        {"\033[27;5;92~", "<ours>"},
        {"\033[3;4R", "\033[3;4R"},
        {"\033]11;\x16\a", "\033]11;\x16\a"},
        {"\033[200~\x1c\033[201~", "\033[200~\x1c\033[201~"},
    };

    for (unsigned seed = 0, chance = 0; seed < 500; chance = ++seed) {
        AUTO_BUF struct buf typed = {0}, wanted = {0}, seen = {0};
        struct keys *keys = keys_new(USUAL);

        for (int i = 0; i < 30; i++) {
            const char *const *piece = pieces[rand_r(&chance) % ARRAY_SIZE(pieces)];

            buf_add_text(&typed, piece[0]);
            buf_add_text(&wanted, piece[1]);
        }
        for (size_t at = 0, count; at < typed.length; at += count) {
            count = strnlen(typed.data + at, 1 + rand_r(&chance) % 9);
            feed(keys, typed.data + at, count, &seen);
        }
        assert_string_equal(buf_text(&seen), buf_text(&wanted));
        keys_free(keys);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_named_in_any_usual_way),
        cmocka_unit_test(a_key_that_programs_need_is_refused_with_the_cause),
        cmocka_unit_test(both_keys_are_found_in_every_encoding),
        cmocka_unit_test(the_paste_key_keeps_its_bytes),
        cmocka_unit_test(holding_or_releasing_our_key_does_nothing),
        cmocka_unit_test(other_keys_and_replies_pass_exactly),
        cmocka_unit_test(what_is_pasted_or_reported_is_no_key),
        cmocka_unit_test(esc_passes_at_the_first_pause_and_may_still_start_a_reply),
        cmocka_unit_test(what_never_ends_does_not_keep_our_key_from_an_impatient_user),
        cmocka_unit_test(a_long_paste_over_a_slow_link_stays_a_paste),
        cmocka_unit_test(any_mix_gives_the_same_however_it_is_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
