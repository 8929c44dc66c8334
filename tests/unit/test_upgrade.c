/* What release 0.1 left behind, and the checkout of a URL, on real files and the real git. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/project.h"
#include "workspace/upgrade.h"
#include "workspace/url_checkout.h"

/* `launch` writes the records of a session that guarded ./work as it is now, and was killed. */
static const char shell_functions[] =
    "commit() { echo $2 >>$1/file; git -C $1 add -A; git -C $1 commit -qm $2; }\n"
    "item() { printf '{\"path\":\"%s\",\"mode\":%d,\"data\":\"%s\"}' $PWD/work/$1 "
    "0x$(stat -c %f work/$1) $(od -An -v -tx1 work/$1 | tr -d ' \\n'); }\n"
    "launch() { w=$PWD/work; mkdir -p state/guarded/s; sleep 0.02; now=$(date +%s%N); sleep 0.02\n"
    "  echo '{\"format\":1,\"items\":['$(item .git/config)']}' >state/guarded/s/metadata.json\n"
    "  cat >state/guarded/s/record.json <<E\n"
    "{\"format\":1,\"session\":\"s\",\"work_tree\":\"$w\",\"common_dir\":\"$w/.git\",\n"
    " \"started_at\":\"$now\",\"protected\":[\"$w/.claude-sandbox.json\",\"$w/.vscode\"],\n"
    " \"masked\":[\"$w/masked\"],\"settings\":[$(item .claude-sandbox.json)]}\n"
    "E\n"
    "}\n";

#define WORK "git init -q --template= work; echo {} >work/.claude-sandbox.json\n"

static char top[40];
static struct error error;
static int events;

static int set_up(void **state)
{
    events = 0;
    return !mkdtemp(strcpy(top, "/tmp/test_upgrade.XXXXXX")) || clearenv() ||
           setenv("HOME", top, true) || setenv("PATH", "/usr/bin:/bin", true);
}

static int tear_down(void **state)
{
    return file_remove_tree(AT_FDCWD, top);
}

/* Each line of the script must succeed. */
static void shell(const char *script)
{
    AUTO_FREE char *whole = xasprintf("%s%s", shell_functions, script);
    const struct process_options options = {
        .argv = WORDS("bash", "-euxc", whole),
        .env = WORDS("PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "EMAIL=t@lab.example",
                     "GIT_AUTHOR_NAME=T", "GIT_COMMITTER_NAME=T"),
        .folder = top,
    };
    AUTO_BUF struct buf errors = {0};

    if (process_run(&options, &(struct process_io){.errors = &errors}, &error))
        fail_msg("%s", buf_text(&errors));
}

static void count_event(void *context, cJSON *event)
{
    events++;
    cJSON_Delete(event);
}

static int check_killed(void)
{
    AUTO_FREE char *state = path_join(top, "state");

    return upgrade_check_killed(&(struct project){.state = state},
                                (struct record_sink){.emit = count_event}, &error);
}

static void a_killed_sessions_plants_are_set_aside(void **state)
{
    shell(WORK "mkdir work/old; echo run >work/old/tasks.json; launch; cd work\n"
               "git config core.fsmonitor ./x; git config user.name Kept; mv old .vscode\n"
               "mkdir -p .git/hooks a/objects a/refs b c; echo x >.git/hooks/pre-push\n"
               "echo 'ref: refs/heads/x' >a/HEAD; echo 'gitdir: /x' >b/.git; echo x >c/.envrc\n"
               "git init -q --template= d; git -C d config alias.st '!x'; rm .claude-sandbox.json");
    assert_int_equal(check_killed(), 1);
    assert_int_equal(events, 7);
    shell("cd work; for f in .git/hooks/pre-push a/HEAD b/.git c/.envrc .vscode/tasks.json; do\n"
          "test ! -e $f; done; test -z \"$(git config core.fsmonitor; git -C d config alias.st)\"\n"
          "test $(git config user.name) = Kept; test -s .claude-sandbox.json\n"
          "test $(ls ../state/set-aside/*/content | wc -l) = 7; test ! -e ../state/guarded/s");
    assert_int_equal(check_killed(), 0);
}

static void its_honest_work_stays(void **state)
{
    shell(WORK
          "git init -q work/old; echo x >work/old/.git/hooks/pre-push; echo x >work/old/.envrc\n"
          "git -C work remote add origin https://a.example/b; launch; cd work\n"
          "echo x >main.c; git add main.c; git commit -qm A; git branch hooks; git init -q new\n"
          "git config branch.a.remote origin; mkdir masked; echo x >masked/.envrc");
    assert_int_equal(check_killed(), 1);
    assert_int_equal(events, 0);
}

static void a_live_session_is_left_alone_and_a_dead_ones_clone_is_kept(void **state)
{
    AUTO_FREE char *folder = path_join(top, "state/guarded/s");

    shell(WORK "launch; echo x >work/.envrc; mkdir -p state/clones/s/work");
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    assert_int_equal(check_killed(), 0);
    shell("test -e work/.envrc");
    fd_close(&lock);
    assert_int_equal(check_killed(), 1);
    shell("test ! -e work/.envrc; test -s state/clones/s/record.json");
}

static void a_shadow_moves_into_the_copy_through_no_link(void **state)
{
    AUTO_FREE char *folder = path_join(top, "state"), *tree = path_join(top, "tree");
    AUTO_REPLICA struct replica sandbox = {0};

    shell("kept=state/shadows/$(printf a/target | sha256sum | cut -c-16)\n"
          "mkdir -p $kept tree outside; touch $kept/built; ln -s ../outside tree/a");
    assert_int_equal(replica_open(&sandbox, tree, (struct file_owner){0}, &error), 0);
    upgrade_take_shadow(folder, &sandbox, "a/target");
    assert_true(upgrade_has_shadows(folder));
    shell("rmdir outside; rm tree/a");
    upgrade_take_shadow(folder, &sandbox, "a/target");
    assert_false(upgrade_has_shadows(folder));
    shell("test -e tree/a/target/built");
}

/* Leaves ./checkout and ./store as links to ours. */
static void update_checkout(void)
{
    AUTO_FREE char *url = xasprintf("file://%s/tool", top);
    struct project project;

    assert_int_equal(project_locate(&project, url, &error), 0);
    AUTO_CLOSE int lock = url_checkout_update(&project, &error);
    if (lock < 0)
        fail_msg("%s", error.text);
    assert_string_equal(project.inside_root, "/workspace/tool");
    AUTO_FREE char *script = xasprintf("ln -sfn %s checkout; ln -sfn %s store", project.work_tree,
                                       project.git_common_dir);
    shell(script);
    project_free(&project);
}

#define IS_FRESH(branch)                                                                           \
    "cmp tool/file checkout/file\n"                                                                \
    "test \"$(git -C checkout status -sb --ignored)\" = '## " branch "...origin/" branch "'\n"

static void a_urls_checkout_is_a_fresh_clone_at_each_launch(void **state)
{
    shell("git init -q -b trunk tool; commit tool A; git -C tool branch gone");
    update_checkout();
    shell(IS_FRESH("trunk") "test $(git -C checkout branch | wc -l) = 1\n"
                            "git -C store rev-parse origin/gone; git -C store branch sandbox/s\n"
                            "commit tool B; git -C tool branch -D gone; touch checkout/stray");
    update_checkout();
    shell(IS_FRESH("trunk") "test -z \"$(git -C store branch -r --list origin/gone)\"\n"
                            "test $(git -C store log -1 --format=%s sandbox/s) = A\n"
                            "git -C tool branch -m main");
    update_checkout();
    shell(IS_FRESH("main"));
}

static void an_empty_remote_works_and_may_fill(void **state)
{
    shell("git init -q -b first tool");
    update_checkout();
    update_checkout();
    shell("test $(ls -A checkout/) = .git; git -C tool checkout -qb second; commit tool A");
    update_checkout();
    shell(IS_FRESH("second"));
}

static void the_store_of_the_earlier_release_gets_a_checkout(void **state)
{
    shell("git init -q -b main tool; commit tool A; git -C tool branch side");
    update_checkout();
    shell("at=$(readlink store); rm -r $at $(readlink checkout); git clone -q --bare tool $at\n"
          "commit tool B; git -C tool branch -f side");
    update_checkout();
    shell(IS_FRESH("main") "test $(git -C store log -1 --format=%s side) = B");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_killed_sessions_plants_are_set_aside),
        TEST(its_honest_work_stays),
        TEST(a_live_session_is_left_alone_and_a_dead_ones_clone_is_kept),
        TEST(a_shadow_moves_into_the_copy_through_no_link),
        TEST(a_urls_checkout_is_a_fresh_clone_at_each_launch),
        TEST(an_empty_remote_works_and_may_fill),
        TEST(the_store_of_the_earlier_release_gets_a_checkout),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
