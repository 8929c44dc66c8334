/* What is set aside survives a kill at any step, and the review keeps up with a large tree. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/aside.h"
#include "workspace/changes.h"
#include "workspace/stored.h"

static char top[40];
static char *state_folder, *work_tree, *setting;
static struct tree tree;
static struct keeper keeper;
static int steps_left; /* until the kill; 0 for never */
static bool two_filesystems;

/* The calls that change a folder are replaced, to count them. */
static void step(void)
{
    if (steps_left > 0 && --steps_left == 0)
        raise(SIGKILL);
}

static ino_t inode_of(int folder)
{
    struct stat status;

    return fstat(folder, &status) == 0 ? status.st_ino : 0;
}

int renameat(int from, const char *source, int to, const char *target)
{
    step();
    errno = EXDEV;
    if (two_filesystems && inode_of(from) != inode_of(to))
        return -1;
    return (int)syscall(SYS_renameat2, from, source, to, target, 0);
}

int rename(const char *source, const char *target)
{
    return renameat(AT_FDCWD, source, AT_FDCWD, target);
}

int unlinkat(int folder, const char *name, int flags)
{
    step();
    return (int)syscall(SYS_unlinkat, folder, name, flags);
}

int unlink(const char *path)
{
    return unlinkat(AT_FDCWD, path, 0);
}

int mkdir(const char *path, mode_t mode)
{
    step();
    return mkdirat(AT_FDCWD, path, mode);
}

static void put(const char *path, const char *text)
{
    AUTO_FREE char *folder = path_parent(path);
    struct error error;

    assert_int_equal(file_make_folders(folder, 0700, &error), 0);
    assert_int_equal(file_write(path, text, strlen(text), 0600, &error), 0);
}

static void ignore_record(void *context, const cJSON *record)
{
}

static int set_up(void **state)
{
    struct error error;

    assert_non_null(mkdtemp(strcpy(top, "/dev/shm/test_store.XXXXXX")));
    state_folder = path_join(top, "state");
    work_tree = path_join(top, "work");
    setting = path_join(work_tree, ".envrc");
    two_filesystems = *state != NULL;
    put(setting, "planted");
    keeper = (struct keeper){.tree = &tree, .state = state_folder, .on_record = ignore_record};
    return tree_add_root(&tree, work_tree, &error);
}

static int tear_down(void **state)
{
    tree_close(&tree);
    free(state_folder);
    free(work_tree);
    free(setting);
    return file_remove_tree(AT_FDCWD, top);
}

static void take(void)
{
    AUTO_ITEM struct item earlier = {
        .path = xstrdup(setting), .mode = S_IFREG | 0600, .whole = true};

    buf_add_text(&earlier.data, "earlier");
    aside_take(&keeper, setting, &earlier, ASIDE_SETTINGS, "a test");
}

static cJSON *only_record(void)
{
    AUTO_STRV struct strv ids = {0};
    struct error error;

    stored_list(state_folder, ASIDE_FOLDER, &ids);
    assert_int_equal(ids.count, 1);
    return aside_record(state_folder, ids.items[0], &error);
}

static void restore(void)
{
    AUTO_JSON cJSON *record = only_record();
    struct error error;

    aside_restore(keeper, record, &error);
}

/* Kills the action at that step, and clears up as the next run does. False if it got through. */
static bool is_cut_short(void (*action)(void), int steps)
{
    AUTO_STRV struct strv marks = {0};
    const pid_t child = fork();

    if (child == 0) {
        steps_left = steps;
        action();
        _exit(0);
    }
    const int status = process_wait(child);
    aside_settle(state_folder);
    stored_list(state_folder, "moving", &marks);
    assert_int_equal(marks.count, 0);
    return status != 0;
}

static bool is_in_place(const char *text)
{
    AUTO_ITEM struct item item = {0};

    return item_read(&item, &tree, setting, ITEM_SIZE_MAX) &&
           text_equal(buf_text(&item.data), text);
}

/* Also checks that each record has its file. */
static bool is_in_store(const char *text)
{
    AUTO_STRV struct strv ids = {0};
    bool found = false;

    stored_list(state_folder, ASIDE_FOLDER, &ids);
    STRV_FOREACH(id, &ids) {
        AUTO_ITEM struct item item = {0};
        struct error error;
        AUTO_JSON cJSON *record = aside_record(state_folder, id, &error);

        assert_non_null(record);
        assert_int_equal(aside_read(state_folder, record, &item, &error), 0);
        found |= text_equal(buf_text(&item.data), text);
    }
    return found;
}

static void start_over(void)
{
    file_remove_tree(AT_FDCWD, state_folder);
    put(setting, "planted");
}

static void a_kill_while_setting_aside_loses_neither_version(void **state)
{
    int steps = 1;

    for (; is_cut_short(take, steps); steps++) {
        const bool kept = is_in_store("planted");
        /* The review after the crash deals with one that is still in place. */
        assert_true(is_in_place("planted") || (kept && is_in_place("earlier")));
        start_over();
    }
    assert_true(steps > 4 && is_in_place("earlier") && is_in_store("planted"));
}

static void a_kill_while_restoring_loses_neither_version(void **state)
{
    int steps = 1;

    for (take(); is_cut_short(restore, steps); steps++) {
        assert_true(is_in_store("planted") || is_in_place("planted"));
        assert_true(is_in_store("earlier") || is_in_place("earlier"));
        start_over();
        take();
    }
    assert_true(steps > 4 && is_in_place("planted") && is_in_store("earlier"));
}

static void dropping_removes_what_was_renamed_in_place(void **state)
{
    AUTO_FREE char *inner = path_join(setting, "file");
    AUTO_STRV struct strv names = {0};
    struct error error;

    unlink(setting);
    put(inner, "in a folder, which cannot move to another filesystem");
    assert_true(aside_take(&keeper, setting, NULL, ASIDE_SETTINGS, "a test"));
    AUTO_JSON cJSON *record = only_record();
    assert_true(file_is_folder(json_text(record, "kept_at")));
    assert_int_equal(aside_drop(state_folder, json_text(record, "id"), &error), 0);
    tree_list(&tree, work_tree, &names);
    stored_list(state_folder, ASIDE_FOLDER, &names);
    assert_int_equal(names.count, 0);
}

static void a_large_build_does_not_crowd_a_setting_out(void **state)
{
    const struct baseline baseline = {.work_tree = work_tree};
    AUTO_FREE char *deep = path_join(work_tree, "a/b/.envrc");
    AUTO_CHANGES struct changes changes = {0};
    char first[64], name[64];

    put(deep, "planted");
    /* Links are the quickest files to make, but a file can have only so many. */
    for (int i = 0; i < CHANGES_FILES_MAX; i++) {
        snprintf(name, sizeof name, "%s/%d", work_tree, i);
        if (i % 1000 == 0)
            put(strcpy(first, name), "");
        else
            assert_int_equal(link(first, name), 0);
    }
    changes_find(&changes, &baseline, &tree, CHANGES_ENTRIES_MAX);
    assert_true(changes.partial && strv_contains(&changes.settings, deep));
}

#define ON_ONE_FILESYSTEM(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define ON_TWO_FILESYSTEMS(test)                                                                   \
    {                                                                                              \
#test " on two filesystems", test, set_up, tear_down, top                                  \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ONE_FILESYSTEM(a_kill_while_setting_aside_loses_neither_version),
        ON_TWO_FILESYSTEMS(a_kill_while_setting_aside_loses_neither_version),
        ON_ONE_FILESYSTEM(a_kill_while_restoring_loses_neither_version),
        ON_TWO_FILESYSTEMS(a_kill_while_restoring_loses_neither_version),
        ON_TWO_FILESYSTEMS(dropping_removes_what_was_renamed_in_place),
        ON_ONE_FILESYSTEM(a_large_build_does_not_crowd_a_setting_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
