#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/units.h"
#include "mirror/draft.h"
#include "workspace/sync/archive_log.h"

static char folder[32];
static struct replica replica;
static struct error error;
/* Runs once, just before the next exchange of names: the narrowest race that there is. */
static const char *before_exchange;

static void shell(const char *script)
{
    AUTO_FREE char *line = xasprintf("cd %s && %s", folder, script);

    assert_int_equal(system(line), 0);
}

int renameat2(int from, const char *old, int to, const char *new, unsigned flags)
{
    if (before_exchange)
        shell(TAKE(before_exchange));
    return (int)syscall(SYS_renameat2, from, old, to, new, flags);
}

static int set_up(void **state)
{
    strcpy(folder, "/tmp/replica-XXXXXX");
    assert_non_null(mkdtemp(folder));
    shell("mkdir tree outside && echo theirs > outside/file");
    AUTO_FREE char *tree = path_join(folder, "tree");
    return replica_open(&replica, tree, (struct file_owner){geteuid(), getegid()}, &error);
}

static int tear_down(void **state)
{
    replica_close(&replica);
    return file_remove_tree(AT_FDCWD, folder);
}

static struct stamp stamp_at(const char *path)
{
    struct stamp stamp;

    assert_int_equal(replica_stat(&replica, path, &stamp), 0);
    return stamp;
}

static int put(const char *path, const char *text, const struct stamp *expected)
{
    const struct content content = {
        .mode = text ? S_IFREG | S_ISUID | 0750 : 0,
        .mtime = 1500000000123456789,
        .bytes = text,
        .length = text ? strlen(text) : 0,
    };

    return replica_put(&replica, path, &content, expected, NULL);
}

static void a_file_arrives_with_its_time_and_mode_but_no_set_id_bit(void **state)
{
    assert_int_equal(put("new/folder/file", "text", &(struct stamp){0}), 0);
    const struct stamp stamp = stamp_at("new/folder/file");
    assert_int_equal(stamp.mode, S_IFREG | 0750);
    assert_int_equal(stamp.mtime, 1500000000123456789);
    assert_int_equal(put("new/folder/file", "other", &stamp), 0);
    shell("test \"$(ls -A tree/new/folder)\" = file && grep -q other tree/new/folder/file");
}

static void a_save_at_the_last_moment_is_neither_replaced_nor_deleted(void **state)
{
    const char *const saves[] = {"echo saved > tree/file", "echo saved > new && mv new tree/file"};

    for (size_t i = 0; i < 4; i++) {
        shell("echo old > tree/file");
        const struct stamp expected = stamp_at("file");
        before_exchange = saves[i % 2];
        assert_int_equal(put("file", i < 2 ? "the sandbox's" : NULL, &expected), -1);
        assert_int_equal(errno, ESTALE);
        assert_null(before_exchange);
        shell("test \"$(ls -A tree)\" = file && grep -q saved tree/file");
    }
}

static void remove_gone(void *context, int top, const char *path, int reader)
{
    shell("rmdir tree/gone");
}

static void a_folder_that_goes_at_the_last_moment_is_a_race_and_no_refusal(void **state)
{
    static const struct replica_observer observer = {.before_access = remove_gone};

    replica.observer = &observer;
    assert_int_equal(put("gone/file", "text", &(struct stamp){0}), -1);
    assert_int_equal(errno, ENOENT);
    replica.observer = NULL;
    assert_int_equal(put("gone/file", "text", &(struct stamp){0}), 0);
}

static void no_link_is_followed(void **state)
{
    AUTO_BUF struct buf text = {0};

    shell("ln -s ../outside tree/folder && ln -s ../outside/file tree/link");
    assert_int_equal(stamp_at("folder/file").mode, 0);
    assert_int_equal(put("folder/file", "planted", NULL), -1);
    assert_int_equal(put("folder/file", NULL, NULL), 0);
    assert_int_equal(put("../outside/file", "planted", NULL), -1);
    assert_int_equal(replica_remove(&replica, "folder/file"), 0);
    assert_int_equal(replica_read(&replica, "link", &text, NULL), 0);
    assert_string_equal(buf_text(&text), "../outside/file");
    assert_int_equal(put("link", "a file now", NULL), 0);
    shell("grep -q theirs outside/file && test ! -L tree/link");
}

static void holes_stay_holes(void **state)
{
    AUTO_BUF struct buf storage = {0};
    struct content content;
    struct stamp stamp;

    shell(
        "echo start > tree/sparse && truncate -s 64M tree/sparse && echo middle >> tree/sparse && "
        "truncate -s 128M tree/sparse");
    assert_int_equal(replica_content(&replica, "sparse", &content, &storage, &stamp), 0);
    assert_int_equal(replica_put(&replica, "copy", &content, NULL, NULL), 0);
    close(content.fd);
    shell("cmp tree/sparse tree/copy && test $(stat -c %b tree/copy) -lt 1000");
}

static void the_reconciler_never_overwrites_a_change(void **state)
{
    const struct stamp states[] = {
        {0},
        {.inode = 1, .size = 1, .mode = S_IFREG | 0644},
        {.inode = 1, .size = 1, .ctime = 2, .mode = S_IFREG | 0644},
        {.inode = 2, .size = 1, .mode = S_IFLNK | 0777},
        {.inode = 3, .mode = S_IFDIR | 0755},
        {.inode = 3, .mode = S_IFDIR | 0700},
    };
    const size_t count = ARRAY_SIZE(states);

    for (size_t i = 0; i < count * count * count * count; i++) {
        const size_t at[] = {i % count, i / count % count, i / count / count % count,
                             i / count / count / count};
        const struct stamp base[] = {states[at[0]], states[at[1]]};
        const struct stamp now[] = {states[at[2]], states[at[3]]};
        const bool user = at[0] != at[2], sandbox = at[1] != at[3];
        const bool folders = S_ISDIR(now[0].mode) && S_ISDIR(now[1].mode);
        const enum sync_action action = reconcile(base, now);

        assert_int_equal(action == SYNC_NOTHING, !user && !sandbox);
        assert_true(action != SYNC_OUTWARD || (sandbox && !user));
        assert_true(action != SYNC_INWARD || (user && (!sandbox || folders)));
        assert_true(action != SYNC_CONFLICT || (user && sandbox));
        assert_true(action != SYNC_AGREE || folders || (!now[0].mode && !now[1].mode));
    }
}

static void reopen(struct archive *archive)
{
    AUTO_FREE char *path = path_join(folder, "archive");

    archive_free(archive);
    archive_init(archive);
    assert_int_equal(archive_open(archive, path, &error), 0);
}

static void save(struct archive *archive, const char *path, int64_t size)
{
    struct node *node = archive_find(archive, path, true);

    node->base[SIDE_USER] = (struct stamp){.size = size, .mode = S_IFREG};
    archive_save(archive, node);
    assert_int_equal(archive_flush(archive), 0);
}

static void the_archive_survives_a_torn_record_and_stays_short(void **state)
{
    struct archive archive = {0};

    reopen(&archive);
    save(&archive, "gone/file", 1);
    save(&archive, "kept/\xff\n", 2);
    archive_forget(&archive, archive_find(&archive, "gone", false));
    save(&archive, "torn", 3);
    shell("truncate -s -3 archive");
    reopen(&archive);
    for (int64_t size = 0; size <= 20000; size++)
        save(&archive, "after", size);
    reopen(&archive);
    assert_int_equal(archive_checkpoint(&archive), 0);
    shell("test $(stat -c %s archive) -lt 1000");
    save(&archive, "last", 4);

    reopen(&archive);
    assert_int_equal(archive.count, 4);
    assert_int_equal(archive_find(&archive, "kept/\xff\n", false)->base[SIDE_USER].size, 2);
    assert_int_equal(archive_find(&archive, "after", false)->base[SIDE_USER].size, 20000);
    assert_int_equal(archive_find(&archive, "last", false)->base[SIDE_USER].size, 4);
    archive_free(&archive);
}

static struct draft draft_of_the_dead(uint64_t old, uint64_t new)
{
    struct draft draft;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    const pid_t maker = fork();
    if (maker == 0) {
        draft = draft_new(old, new);
        _exit(fd_write_all(ends[1], &draft, sizeof draft));
    }
    assert_int_equal(read(ends[0], &draft, sizeof draft), sizeof draft);
    assert_int_equal(process_wait(maker), 0);
    close(ends[0]);
    close(ends[1]);
    return draft;
}

static void a_draft_is_litter_only_if_nothing_is_lost_with_it(void **state)
{
    const struct draft dead = draft_of_the_dead(1, UINT64_MAX), live = draft_new(1, 2);
    const struct draft unfinished = draft_of_the_dead(1, DRAFT_ANY_VERSION);

    assert_true(draft_is_litter(dead.name, true, 1));
    assert_true(draft_is_litter(dead.name, true, UINT64_MAX));
    assert_true(draft_is_litter(dead.name, false, 3));
    assert_true(draft_is_litter(unfinished.name, true, 3));
    assert_false(draft_is_litter(dead.name, true, 3));
    assert_false(draft_is_litter(live.name, true, 1));
    assert_false(draft_is_litter(".claude-sandbox-draft-notes", false, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
        TEST(a_file_arrives_with_its_time_and_mode_but_no_set_id_bit),
        TEST(a_save_at_the_last_moment_is_neither_replaced_nor_deleted),
        TEST(a_folder_that_goes_at_the_last_moment_is_a_race_and_no_refusal),
        TEST(a_draft_is_litter_only_if_nothing_is_lost_with_it),
        TEST(no_link_is_followed),
        TEST(holes_stay_holes),
        TEST(the_reconciler_never_overwrites_a_change),
        TEST(the_archive_survives_a_torn_record_and_stays_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
