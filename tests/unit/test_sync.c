/* What a later run needs reaches the disk, in an order that a power cut cannot spoil. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "audit/journal.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/config.h"
#include "config/trust.h"
#include "workspace/aside.h"
#include "workspace/stored.h"

#define STATE "./claude-sandbox"
#define STORE "./" ASIDE_FOLDER "/*"

static char top[40];
static struct strv calls;
static const char *failing; /* a pattern for the calls that fail */
static struct error error;

/* Notes a call with its path, written from the top as "." or "./name". */
static bool note(const char *call, int fd, const char *name)
{
    char link[40], folder[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    assert_true(readlink(fd == AT_FDCWD ? "/proc/self/cwd" : link, folder, PATH_MAX - 1) > 0);
    AUTO_FREE char *path = path_normalize(folder, name);
    strv_printf(&calls, "%s .%s", call, path + strlen(top));
    errno = EIO;
    return !failing || fnmatch(failing, calls.items[calls.count - 1], FNM_PATHNAME) != 0;
}

int fsync(int fd)
{
    return note("sync", fd, ".") ? (int)syscall(SYS_fsync, fd) : -1;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int renameat(int from, const char *source, int to, const char *target)
{
    note("rename", to, target);
    return (int)syscall(SYS_renameat2, from, source, to, target, 0);
}

int rename(const char *source, const char *target)
{
    return renameat(AT_FDCWD, source, AT_FDCWD, target);
}

int mkdir(const char *path, mode_t mode)
{
    return mkdirat(AT_FDCWD, path, mode) < 0 ? -1 : note("mkdir", AT_FDCWD, path) - 1;
}

/* The calls since the last look were exactly these. */
static void assert_calls(const char *const *patterns)
{
    size_t i = 0;

    while (patterns[i] && i < calls.count &&
           fnmatch(patterns[i], calls.items[i], FNM_PATHNAME) == 0)
        i++;
    if (patterns[i] || i < calls.count)
        fail_msg("call %zu differs in:\n%s", i + 1, strv_join(&calls, "\n"));
    strv_free(&calls);
}

#define MADE(parent, name) "mkdir " parent "/" name, "sync " parent
#define WRITTEN(folder, name)                                                                      \
    "sync " folder "/" name ".*", "rename " folder "/" name, "sync " folder

static int set_up(void **state)
{
    failing = NULL;
    assert_non_null(mkdtemp(strcpy(top, "/dev/shm/test_sync.XXXXXX")));
    return chdir(top) || setenv("XDG_STATE_HOME", top, true);
}

static int tear_down(void **state)
{
    strv_free(&calls);
    return file_remove_tree(AT_FDCWD, top);
}

static void scratch_files_wait_for_nothing(void **state)
{
    assert_int_equal(file_make_scratch_folders("a/b", 0700, &error), 0);
    assert_int_equal(file_write_scratch("a/b/c", "x", 1, 0600, &error), 0);
    assert_calls(WORDS("mkdir ./a", "mkdir ./a/b", "rename ./a/b/c"));
}

static void only_new_folders_are_synced(void **state)
{
    assert_int_equal(file_make_folders("a/b", 0700, &error), 0);
    assert_calls(WORDS(MADE(".", "a"), MADE("./a", "b")));
    assert_int_equal(file_make_folders("a/b", 0700, &error), 0);
    assert_int_equal(file_make_folders("a/b/c", 0700, &error), 0);
    assert_calls(WORDS(MADE("./a/b", "c")));
}

static void a_sync_that_fails_is_an_error(void **state)
{
    AUTO_BUF struct buf text = {0};

    assert_int_equal(file_write("file", "old", 3, 0600, &error), 0);
    failing = "sync ./file.*";
    assert_int_equal(file_write("file", "new", 3, 0600, &error), -1);
    assert_int_equal(error.code, EIO);
    assert_int_equal(file_read("file", &text, &error), 0);
    assert_string_equal(text.data, "old");

    failing = "sync .";
    assert_int_equal(file_write("file", "new", 3, 0600, &error), -1);
    assert_int_equal(file_make_folders("folder", 0700, &error), -1);
    assert_int_equal(file_remove("file", &error), -1);
    assert_int_equal(file_remove("file", &error), 0);
}

static void trust_and_its_revocation(void **state)
{
    AUTO_DOCUMENT struct config_document document = {0};
    AUTO_FREE char *path = path_join(top, "config.json");
    struct buf text = {0};

    buf_add_text(&text, "{}");
    assert_int_equal(document_parse(&document, path, &text, &error), 0);
    assert_int_equal(trust_grant(&document, &error), 0);
    assert_calls(
        WORDS(MADE(".", "claude-sandbox"), MADE(STATE, "trust*"), WRITTEN(STATE "/trust*", "*")));
    assert_int_equal(trust_revoke(top, &error), 0);
    assert_calls(WORDS("sync " STATE "/trust*"));
}

static void the_saved_config(void **state)
{
    assert_int_equal(config_save_item("new/config.json", "network.allow", "a.example", &error), 0);
    assert_calls(WORDS(MADE(".", "new"), WRITTEN("./new", "config.json")));
}

static void a_record_in_the_state_folder(void **state)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();

    assert_int_equal(stored_write(top, STORED_RECORD, record, &error), 0);
    assert_calls(WORDS(WRITTEN(".", STORED_RECORD)));
}

static int seal_journal(const char *folder)
{
    struct journal *journal = journal_open(folder, 1 << 20, &error);
    AUTO_JSON cJSON *event = record_new("session", "end");
    struct digest hash;
    const int result = journal_seal(journal, event, &hash, &error);

    journal_free(journal);
    return result;
}

static void the_seal_follows_the_events(void **state)
{
    assert_int_equal(seal_journal("log"), 0);
    assert_calls(
        WORDS(MADE(".", "log"), "sync ./log/events.jsonl", "sync .", WRITTEN("./log", "*seal*")));
    failing = "sync ./other";
    assert_int_equal(seal_journal("other"), -1);
}

/* Returns a record that asks for it to be set aside. */
static cJSON *plant_a_file(void)
{
    AUTO_FREE char *work_tree = path_join(top, "work");
    AUTO_FREE char *path = path_join(work_tree, ".envrc");
    cJSON *record = cJSON_CreateObject();

    for (const char *const *name = WORDS("work", "moving", ASIDE_FOLDER); *name; name++)
        assert_int_equal(mkdir(*name, 0700), 0);
    assert_int_equal(file_write_scratch(path, "planted", 7, 0600, &error), 0);
    strv_free(&calls);
    json_set_text(record, "root", work_tree);
    json_set_text(record, "path", path);
    return record;
}

static void what_is_set_aside_follows_its_record(void **state)
{
    AUTO_JSON cJSON *record = plant_a_file();

    assert_int_equal(aside_take(top, record, NULL, &error), 0);
    assert_calls(WORDS(MADE("./" ASIDE_FOLDER, "*"), WRITTEN(STORE, STORED_RECORD),
                       "rename " STORE "/content", "sync " STORE, "sync ./work"));
    assert_int_equal(aside_restore(top, record, &error), 0);
    assert_calls(WORDS("rename ./work/.envrc", "sync ./work", "sync " STORE));
}

static void a_move_that_cannot_be_synced_is_an_error_and_is_kept(void **state)
{
    AUTO_JSON cJSON *record = plant_a_file();
    struct aside_version kept;

    failing = "sync ./work";
    assert_int_equal(aside_take(top, record, NULL, &error), -1);
    assert_true(aside_settle(top));
    assert_int_equal(aside_read(top, record, &kept, &error), 0);
    assert_string_equal(kept.bytes.data, "planted");
    buf_free(&kept.bytes);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(scratch_files_wait_for_nothing),
        TEST(only_new_folders_are_synced),
        TEST(a_sync_that_fails_is_an_error),
        TEST(trust_and_its_revocation),
        TEST(the_saved_config),
        TEST(a_record_in_the_state_folder),
        TEST(the_seal_follows_the_events),
        TEST(what_is_set_aside_follows_its_record),
        TEST(a_move_that_cannot_be_synced_is_an_error_and_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
