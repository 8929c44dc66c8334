/* A history, and what `apply` and `undo` make of one, on real folders. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/history/diff.h"
#include "workspace/history/summary.h"
#include "workspace/stored.h"

#define JOURNAL "state/history/s/journal"
#define KEY(path) ((struct change_key){CHANGE_FILE, NULL, (path)})

/* The tests run in `folder`, which has `state` and the user's folder, `root`. */
static struct {
    char *folder;
    struct project project;
    struct replica user;
    struct history *history;
    struct error error;
} lab;

static struct history *open_history(void)
{
    const struct history_options options = {lab.project.state, "s", .root = lab.user.path};

    return history_open(&options, &lab.error);
}

static void shell(const char *script)
{
    const struct process_options options = {.argv = WORDS("sh", "-ec", script)};

    assert_int_equal(process_run(&options, &(struct process_io){0}, &lab.error), 0);
}

static int set_up(void **state)
{
    lab.folder = xstrdup("/tmp/test-history-XXXXXX");
    assert_int_equal(chdir(mkdtemp(lab.folder)), 0);
    shell("mkdir root");
    AUTO_FREE char *root = path_join(lab.folder, "root");
    lab.project.state = path_join(lab.folder, "state");
    replica_open(&lab.user, root, (struct file_owner){geteuid(), getegid()}, &lab.error);
    lab.history = open_history();
    return lab.history ? 0 : -1;
}

static int tear_down(void **state)
{
    AUTO_FREE char *folder = lab.folder;

    history_close(lab.history);
    replica_close(&lab.user);
    alloc_free(lab.project.state);
    return stored_remove(folder);
}

static struct version store(const char *text, mode_t mode)
{
    AUTO_BUF struct buf bytes = {0};
    struct version version = {0};

    if (text) {
        buf_add_text(&bytes, text);
        assert_int_equal(history_store(lab.history, &bytes, mode, &version), 0);
    }
    return version;
}

static int put_version(const char *path, struct version version, const struct stamp *expected)
{
    struct change change = {KEY(path), .after = version};
    AUTO_BUF struct buf link = {0};
    struct content content;

    assert_int_equal(history_content(lab.history, &version, &content, &link), 0);
    AUTO_CLOSE int fd = content.fd;
    return history_put(lab.history, &lab.user, &change, &content, expected, NULL);
}

/* The agent writes a file, or with NULL deletes it. */
static void cross(const char *path, const char *text)
{
    assert_int_equal(put_version(path, store(text, S_IFREG | 0644), NULL), 0);
}

static void hold(const char *path, const char *text, enum hold reason)
{
    struct change change = {KEY(path), .after = store(text, S_IFREG | 0644), .hold = reason};
    struct stamp stamp;

    if (replica_stat(&lab.user, path, &stamp) == 0)
        history_snapshot(lab.history, &lab.user, path, &stamp, &change.before);
    assert_int_equal(history_add(lab.history, &change), 0);
}

static int act(int (*action)(const struct changes_request *, struct error *), const char *path)
{
    AUTO_STRV struct strv paths = {0};

    if (path)
        strv_add(&paths, path);
    return action(&(struct changes_request){&lab.project, .paths = &paths, .yes = true},
                  &lab.error);
}

static void describe(void *context, const struct change *change)
{
    buf_printf(context, "%s%s:", change->hold ? "held " : "", change->key.name);
    history_read(lab.history, &change->before, context);
    buf_add_char(context, '>');
    history_read(lab.history, &change->after, context);
    buf_add_char(context, ';');
}

/* As a new reader finds it. */
static void expect(const char *changes, size_t versions)
{
    AUTO_STRV struct strv names = {0};
    AUTO_BUF struct buf text = {0};

    history_close(lab.history);
    lab.history = open_history();
    history_each(lab.history, describe, &text);
    assert_string_equal(buf_text(&text), changes);
    stored_list(history_folder(lab.history), "versions", &names);
    assert_int_equal(names.count, versions);
}

static void only_the_first_and_last_versions_are_kept(void **state)
{
    shell("printf 0 > root/a");
    for (const char *const *text = WORDS("1", "2", "3"); *text; text++) {
        cross("a", *text);
        cross("checkpoint", *text);
        hold("b", *text, HOLD_RUNS);
    }
    cross("checkpoint", NULL);
    expect("a:0>3;held b:>3;", 3);
    shell("printf mine > root/a");
    cross("a", "4");
    history_release(lab.history, &KEY("b"));
    expect("a:0>3;a:mine>4;", 4);
}

static void a_put_that_fails_leaves_no_trace(void **state)
{
    shell("mkdir root/d; printf 0 > root/d/a");
    hold("d", "held", HOLD_RUNS);
    assert_int_equal(put_version("d", store("1", 0644), NULL), -1);
    assert_int_equal(errno, ENOTEMPTY);
    assert_int_equal(put_version("d/a", store("1", 0644), &(struct stamp){0}), -1);
    assert_int_equal(errno, ESTALE);
    expect("held d:>held;", 1);
}

static void a_torn_line_harms_no_other_and_any_name_survives(void **state)
{
    cross("a", "1");
    shell("printf '{\"op\":\"change\",\"kind\":\"file\",\"name\":\"to' >> " JOURNAL);
    cross("b\n\xff{\"op\":\"", "2");
    expect("a:>1;b\n\xff{\"op\":\":>2;", 2);
}

static void a_change_that_a_kill_prevented_is_forgotten(void **state)
{
    shell("printf 0 > root/a; cp -p root/a old");
    cross("a", "never");
    shell("mv old root/a");
    cross("a", "2");
    expect("a:0>2;", 2);
}

static void a_later_format_is_left_alone(void **state)
{
    shell("echo '{\"op\":\"head\",\"format\":2}' | tee copy > " JOURNAL);
    assert_null(open_history());
    shell("cmp copy " JOURNAL);
}

static void a_file_with_another_name_is_kept_as_a_copy(void **state)
{
    shell("printf 0 > root/a; ln root/a other");
    cross("a", "1");
    shell("printf 9 > other");
    expect("a:0>1;", 2);
}

static void the_same_size_and_time_hide_no_change(void **state)
{
    struct version forged = store("evil", 0644);
    struct stamp stamp;

    shell("printf good > root/a; chmod 644 root/a");
    replica_stat(&lab.user, "a", &stamp);
    forged.mtime = stamp.mtime;
    assert_int_equal(put_version("a", forged, NULL), 0);
    expect("a:good>evil;", 2);
    assert_int_equal(act(changes_undo, NULL), 0);
    shell("grep good root/a");
}

static void a_live_session_learns_of_an_apply(void **state)
{
    hold("a", "1", HOLD_RUNS);
    assert_true(history_has_pending(lab.history, &lab.user));
    assert_int_equal(act(changes_apply, NULL), 0);
    cross("a", "2");
    assert_false(history_has_pending(lab.history, &lab.user));
    expect("a:>2;", 1);
}

static void apply_merges_or_else_replaces_only_what_is_named(void **state)
{
    shell("seq 9 | tee root/merged > root/left");
    hold("merged", "agent\n2\n3\n4\n5\n6\n7\n8\n9\n", HOLD_CLONE);
    hold("left", "agent\n", HOLD_CLONE);
    shell("echo mine | tee -a root/merged >> root/left");
    assert_int_equal(act(changes_apply, NULL), 1);
    shell("grep agent root/merged; grep mine root/merged; grep mine root/left");
    assert_int_equal(act(changes_apply, "left"), 0);
    shell("test $(cat root/left) = agent");
    assert_int_equal(act(changes_undo, NULL), 0);
    shell("(seq 9; echo mine) > wanted; cmp wanted root/left; cmp wanted root/merged");
}

static void apply_writes_only_in_the_work_tree(void **state)
{
    AUTO_FREE char *absolute = path_join(lab.folder, "out/absolute");

    shell("mkdir -p out root/.git/hooks root/d; ln -s ../out root/link");
    for (const char *const *path =
             WORDS("link/a", "../out/b", absolute, ".git/hooks/c", "d/../.git/hooks/d", "d/honest");
         *path; path++)
        hold(*path, "x", HOLD_RUNS);
    assert_int_equal(act(changes_apply, NULL), 1);
    shell("test \"$(find out root -type f)\" = root/d/honest");
}

static void undo_spares_the_users_edits_and_can_be_undone(void **state)
{
    shell("seq 9 > root/merged; echo 0 > root/spared; echo 0 > root/d");
    cross("merged", "agent\n2\n3\n4\n5\n6\n7\n8\n9\n");
    cross("spared", "agent\n");
    cross("d", NULL);
    assert_int_equal(put_version("d", (struct version){.mode = S_IFDIR | 0755}, NULL), 0);
    cross("d/new", "x");
    hold("held", "x", HOLD_RUNS);
    shell("echo mine >> root/merged; echo mine > root/spared; cp -a root after");
    assert_int_equal(act(changes_undo, NULL), 0);
    shell("(seq 9; echo mine) | cmp - root/merged; grep mine root/spared; grep 0 root/d");
    assert_int_equal(act(changes_apply, NULL), 0);
    assert_int_equal(act(changes_undo, NULL), 0);
    shell("diff -r after root");
}

static bool is_any(const struct selection *selection, const struct change *change)
{
    return true;
}

static void git_applies_the_diff_whatever_the_names_and_attributes(void **state)
{
    const struct changes_request request = {&lab.project, .paths = &(struct strv){0}};
    AUTO_SELECTION struct selection selection = {0};
    AUTO_BUF struct buf binary = {0};
    struct version version;

    shell("cd root; echo 0 | tee 'a b' gone link mode > /dev/null; touch empty; cp -a . ../old");
    cross(".gitattributes", "* -diff\n");
    cross("a b", "diff --git a/a/0 b/b/0\nno end");
    cross("d/\"\n\xff", "1\n");
    cross("gone", NULL);
    cross("empty", NULL);
    cross("void", "");
    put_version("link", store("target", S_IFLNK | 0777), NULL);
    put_version("mode", store("0\n", S_IFREG | 0755), NULL);
    buf_add(&binary, "\0\1", 2);
    history_store(lab.history, &binary, 0644, &version);
    put_version("binary", version, NULL);

    FILE *out = fopen("patch", "we");
    assert_int_equal(selection_open(&selection, &request, is_any, &lab.error), 0);
    assert_int_equal(diff_print(&selection, (struct diff_style){.out = out}, &lab.error), 0);
    assert_int_equal(fclose(out), 0);
    shell("grep -x '+no end' patch; cd old; git apply ../patch; test -x mode;"
          "diff -r --no-dereference . ../root");
}

/* A kill can come between the journal's line and git. */
static void a_held_ref_stays_held_until_it_has_moved(void **state)
{
    char tip[] = "tip";
    struct change change = {
        {CHANGE_REF, "", "refs/heads/main"}, .after.value = tip, .hold = HOLD_FAILED};

    assert_int_equal(history_add(lab.history, &change), 0);
    change.hold = HOLD_NONE;
    assert_int_equal(history_add(lab.history, &change), 0);
    assert_true(history_has_pending(lab.history, &lab.user));
    history_release(lab.history, &change.key);
    assert_false(history_has_pending(lab.history, &lab.user));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_first_and_last_versions_are_kept),
        TEST(a_put_that_fails_leaves_no_trace),
        TEST(a_torn_line_harms_no_other_and_any_name_survives),
        TEST(a_change_that_a_kill_prevented_is_forgotten),
        TEST(a_held_ref_stays_held_until_it_has_moved),
        TEST(a_later_format_is_left_alone),
        TEST(a_file_with_another_name_is_kept_as_a_copy),
        TEST(the_same_size_and_time_hide_no_change),
        TEST(a_live_session_learns_of_an_apply),
        TEST(apply_merges_or_else_replaces_only_what_is_named),
        TEST(apply_writes_only_in_the_work_tree),
        TEST(undo_spares_the_users_edits_and_can_be_undone),
        TEST(git_applies_the_diff_whatever_the_names_and_attributes),
    };

    json_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
