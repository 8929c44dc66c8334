#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "audit/catalog.h"
#include "audit/journal.h"
#include "audit/log_reader.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"

#define ID "20261225-121500-3f9a"

static char *parent;
static char *folder;
static struct error error;
static unsigned seed;

static int set_up(void **state)
{
    parent = mkdtemp(xstrdup("/tmp/test_journal.XXXXXX"));
    folder = path_join(parent, ID);
    seed = 1;
    return 0;
}

static int tear_down(void **state)
{
    file_remove_tree(AT_FDCWD, parent);
    free(parent);
    free(folder);
    return 0;
}

static size_t below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

static int append_exec(struct journal *journal, const char *argument)
{
    AUTO_JSON cJSON *event = record_new("exec", "exec");

    json_set_text(event, "path", "/bin/echo");
    json_set_texts(event, "argv", WORDS("echo", argument));
    json_set_text(event, "cwd", "/a] b");
    json_set_text(event, "user", "claude");
    return journal_append(journal, event, &error);
}

static struct digest seal_and_free(struct journal *journal)
{
    AUTO_JSON cJSON *event = record_new("session", "end");
    struct digest hash;

    assert_int_equal(journal_seal(journal, event, &hash, &error), 0);
    journal_free(journal);
    return hash;
}

static char *contents(const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct buf text = {0};

    assert_int_equal(file_read(path, &text, &error), 0);
    return buf_take(&text);
}

static void replace(const char *name, const char *text, size_t length)
{
    AUTO_FREE char *path = path_join(folder, name);

    unlink(path);
    if (text)
        assert_int_equal(file_write(path, text, length, 0600, &error), 0);
}

/* Returns the finding, whose sentence must hold `words`. */
static enum integrity verify(const char *hash, const char *words)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    AUTO_BUF struct buf sentence = {0};

    assert_int_equal(log_reader_open(&reader, folder, &error), 0);
    while (log_reader_next(&reader, &error) > 0)
        continue;
    const enum integrity integrity = log_reader_conclude(&reader, hash, &sentence);
    if (!strstr(buf_text(&sentence), words))
        fail_msg("\"%s\" lacks \"%s\"", buf_text(&sentence), words);
    return integrity;
}

static enum integrity verify_lines(const struct strv *lines, size_t first_bad)
{
    AUTO_FREE char *joined = strv_join(lines, "\n");
    AUTO_FREE char *text = xasprintf("%s\n", joined);
    AUTO_FREE char *words = xasprintf("event %zu ", first_bad);

    replace(LOG_EVENTS_FILE, text, strlen(text));
    return verify(NULL, words);
}

static struct digest write_log(size_t count, const char *argument)
{
    struct journal *journal = journal_open(folder, GIB, &error);

    for (size_t i = 1; i < count; i++)
        assert_int_equal(append_exec(journal, argument), 0);
    return seal_and_free(journal);
}

static void any_changed_byte_is_found_and_placed(void **state)
{
    write_log(4, "a");
    AUTO_FREE char *text = contents(LOG_EVENTS_FILE);
    const size_t length = strlen(text);

    assert_int_equal(verify(NULL, "4 events"), INTEGRITY_INTACT);
    for (size_t at = 0, event = 1; at < length; event += text[at++] == '\n') {
        AUTO_FREE char *words = xasprintf("event %zu ", event);
        const char flip = (char)(1 + below(255));
        text[at] ^= flip;
        replace(LOG_EVENTS_FILE, text, length);
        assert_true(integrity_is_tampering(verify(NULL, words)));
        text[at] ^= flip;
    }
}

static void any_move_or_removal_is_named(void **state)
{
    enum {
        COUNT = 30
    };
    write_log(COUNT, "a");
    AUTO_FREE char *text = contents(LOG_EVENTS_FILE);

    for (int round = 0; round < 100; round++) {
        AUTO_STRV struct strv lines = {0};
        const size_t first = below(COUNT - 1);
        const size_t second = first + 1 + below(COUNT - 1 - first);

        strv_split(&lines, text, "\n");
        char *moved = lines.items[first];
        lines.items[first] = lines.items[second];
        lines.items[second] = moved;
        assert_int_equal(verify_lines(&lines, first + 1), INTEGRITY_REORDERED);
        strv_remove_at(&lines, second);
        assert_int_equal(verify_lines(&lines, first + 1), INTEGRITY_CUT);
        replace(LOG_EVENTS_FILE, text, below(strlen(text)));
        assert_int_equal(verify(NULL, "missing"), INTEGRITY_CUT);
    }
}

static void the_printed_hash_exposes_a_forged_log(void **state)
{
    const struct digest hash = write_log(3, "evil");

    assert_int_equal(verify(hash.hex, hash.hex), INTEGRITY_INTACT);
    file_remove_tree(AT_FDCWD, folder);
    write_log(3, "nice");
    assert_int_equal(verify(hash.hex, "rewritten"), INTEGRITY_EDITED);
    replace(LOG_SEAL_FILE, NULL, 0);
    replace(LOG_EVENTS_FILE, "", 0);
    assert_int_equal(verify(hash.hex, "event 1 "), INTEGRITY_CUT);
}

static void nothing_may_follow_the_seal(void **state)
{
    struct digest chain = write_log(2, "a");
    AUTO_JSON cJSON *event = cJSON_Parse("{\"seq\":3,\"sealed\":true}");
    AUTO_FREE char *text = contents(LOG_EVENTS_FILE);
    AUTO_BUF struct buf line = {0};

    log_line_write(&line, event, &chain);
    AUTO_FREE char *longer = xasprintf("%s%s", text, line.data);
    replace(LOG_SEAL_FILE, NULL, 0);
    replace(LOG_EVENTS_FILE, longer, strlen(longer));
    assert_int_equal(verify(NULL, "event 3 "), INTEGRITY_EDITED);
}

static void a_crash_is_not_tampering(void **state)
{
    struct journal *journal = journal_open(folder, GIB, &error);

    assert_int_equal(append_exec(journal, "a"), 0);
    assert_int_equal(append_exec(journal, "b"), 0);
    assert_int_equal(verify(NULL, "running"), INTEGRITY_LIVE);
    journal_free(journal);
    assert_int_equal(verify(NULL, "2 events"), INTEGRITY_UNSEALED);
    AUTO_FREE char *text = contents(LOG_EVENTS_FILE);
    replace(LOG_EVENTS_FILE, text, strlen(text) - 20);
    assert_int_equal(verify(NULL, "unsealed"), INTEGRITY_UNSEALED);
}

static void any_bytes_make_valid_json_and_come_back(void **state)
{
    const char *const *pieces = WORDS("\xef\xbf\xbd", "41", "\\ufffd", "\"", "\\", "\xe2\x80\xae",
                                      "\xf0\x9f\x98\x80", "\xed\xa0\x80", "\xc2\x9b");
    struct log_line_parser reader = {0};

    for (int round = 0; round < 3000; round++) {
        AUTO_BUF struct buf bytes = {0};
        AUTO_BUF struct buf line = {0};
        AUTO_JSON cJSON *event = cJSON_CreateObject();

        for (size_t left = below(12); left > 0; left--) {
            buf_add_text(&bytes, below(2) ? pieces[below(9)] : "");
            if (below(2))
                buf_add_char(&bytes, (char)(1 + below(255)));
        }
        json_set_text(event, "text", buf_text(&bytes));
        log_line_write(&line, event, &(struct digest){0});
        buf_truncate(&line, line.length - 1);
        AUTO_JSON cJSON *parsed = cJSON_Parse(line.data);
        AUTO_FREE char *escaped = text_escaped(line.data);
        assert_non_null(parsed);
        assert_string_equal(escaped, line.data);
        assert_string_equal(json_text(log_line_parse(&reader, line.data, line.length), "text"),
                            buf_text(&bytes));
    }
    log_line_parser_free(&reader);
}

static void a_huge_event_says_what_it_left_out(void **state)
{
    struct journal *journal = journal_open(folder, GIB, &error);
    AUTO_FREE char *huge =
        memset(xcalloc(LOG_LINE_TEXT_MAX + 5001, 1), 0xff, LOG_LINE_TEXT_MAX + 5000);
    AUTO_LOG_READER struct log_reader reader = {0};

    assert_int_equal(append_exec(journal, huge), 0);
    seal_and_free(journal);
    assert_int_equal(verify(NULL, "2 events"), INTEGRITY_INTACT);
    log_reader_open(&reader, folder, &error);
    log_reader_next(&reader, &error);
    const char *kept = json_get(reader.event, "argv")->child->next->valuestring;
    assert_int_equal(strlen(kept) + json_integer(reader.event, "omitted"), strlen(huge));
    assert_string_equal(json_text(reader.event, "user"), "claude");
}

static void a_plain_line_cannot_be_forged(void **state)
{
    struct journal *journal = journal_open(folder, GIB, &error);

    journal_add_secret(journal, "swordfish");
    assert_int_equal(append_exec(journal, "swordfish\n[x] \x1b[2J\xff"), 0);
    journal_free(journal);
    AUTO_FREE char *text = contents("bash_history.log");
    assert_string_equal(strchr(text, ']'),
                        "] [claude] [/a\\x5d b] echo '[redacted]\\n[x] \\x1b[2J\\xff'\n");
}

static void the_cap_leaves_room_for_the_seal(void **state)
{
    struct journal *journal = journal_open(folder, 256 * KIB, &error);
    AUTO_CATALOG struct catalog catalog = {0};
    int written = 0;

    while (written < 5000 && append_exec(journal, "a") == 0)
        written++;
    assert_in_range(written, 500, 4999);
    assert_non_null(strstr(error.text, "limits.log_size"));
    seal_and_free(journal);
    assert_int_equal(verify(NULL, "intact"), INTEGRITY_INTACT);
    catalog_add(&catalog, parent, &error);
    assert_in_range(catalog.sessions[0].size, 200 * KIB, 256 * KIB);
    AUTO_FREE char *text = contents(LOG_EVENTS_FILE);
    assert_non_null(strstr(text, "\"unrecorded\":1,"));
}

/* Its alerts would name, as their cause, whichever event gets the number instead. */
static void an_unwritten_event_has_no_number(void **state)
{
    struct journal *journal = journal_open(folder, 16 * KIB, &error);
    AUTO_JSON cJSON *event = record_new("exec", "exec");

    assert_int_equal(journal_append(journal, event, &error), -1);
    journal_free(journal);
    assert_null(json_get(event, "seq"));
}

static void half_a_line_is_taken_back(void **state)
{
    struct journal *journal = journal_open(folder, GIB, &error);
    struct rlimit limit;

    assert_int_equal(append_exec(journal, "a"), 0);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, limit.rlim_max});
    const int result = append_exec(journal, "b");
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(result, -1);
    seal_and_free(journal);
    assert_int_equal(verify(NULL, "2 events"), INTEGRITY_INTACT);
}

static void an_unreadable_seal_is_not_a_missing_one(void **state)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    AUTO_FREE char *seal = path_join(folder, LOG_SEAL_FILE);

    write_log(2, "a");
    replace(LOG_EVENTS_FILE, "", 0);
    replace(LOG_SEAL_FILE, NULL, 0);
    assert_int_equal(verify(NULL, "crashed"), INTEGRITY_UNSEALED);
    assert_int_equal(symlink(LOG_SEAL_FILE, seal), 0);
    assert_int_equal(log_reader_open(&reader, folder, &error), -1);
    assert_non_null(strstr(error.text, seal));
}

/* The reader searches a word at a time, so each of these is tried at every alignment. */
static void a_line_is_read_as_cjson_reads_it(void **state)
{
    struct log_line_parser parser = {0};

    for (const char *const *rest =
             WORDS("\":\"\"}", "\":\"a\\\"b\\\\\",\"c\":\"\\u00e9\\ud83d\\ude00 12345678\\n\"}",
                   "\" : [ 1 , -2.5 , true , false , null , { } , [ ] ] } ", "\":\"\xc3\xa2!#\"}",
                   "", "\"", "\":", "\":\"a", "\":\"a\\", "\":\"a\\\"}", "\":\"\\x\"}", "\":1",
                   "\":1,}", "\":[1,]}", "\":[1}}", "\":tru}", "\":-}", "\" 1}", "\":1}x");
         *rest; rest++) {
        for (int width = 0; width <= 16; width++) {
            AUTO_FREE char *line = xasprintf("{\"%*s%s", width, "", *rest);
            AUTO_JSON cJSON *wanted = cJSON_ParseWithOpts(line, NULL, true);
            const cJSON *event = log_line_parse(&parser, line, strlen(line));

            if (wanted ? !cJSON_Compare(event, wanted, true) : event != NULL)
                fail_msg("%s", line);
        }
    }
    assert_null(log_line_parse(&parser, "{\"a\0\":1}", 8));
    assert_null(log_line_parse(&parser, "{}\0", 3));
    log_line_parser_free(&parser);
}

#define WITH_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FOLDER(any_changed_byte_is_found_and_placed),
        WITH_FOLDER(any_move_or_removal_is_named),
        WITH_FOLDER(the_printed_hash_exposes_a_forged_log),
        WITH_FOLDER(nothing_may_follow_the_seal),
        WITH_FOLDER(a_crash_is_not_tampering),
        WITH_FOLDER(an_unreadable_seal_is_not_a_missing_one),
        WITH_FOLDER(any_bytes_make_valid_json_and_come_back),
        cmocka_unit_test(a_line_is_read_as_cjson_reads_it),
        WITH_FOLDER(a_huge_event_says_what_it_left_out),
        WITH_FOLDER(a_plain_line_cannot_be_forged),
        WITH_FOLDER(the_cap_leaves_room_for_the_seal),
        WITH_FOLDER(an_unwritten_event_has_no_number),
        WITH_FOLDER(half_a_line_is_taken_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
