/* What may not cross between a twin and the user's repository, and how `apply` and `undo` go on. */
#include "git_pair_lab.h"

#include <signal.h>
#include <sys/resource.h>

#include "workspace/sync/sync.h"

#include "workspace/history/summary.h"

#define MAIN "refs/heads/main"

static void a_hook_in_any_commit_holds_its_refs_and_no_others(void **state)
{
    launch();
    inside("git switch -qc honest; commit c; git switch -q main;"
           "commit " HOOK " evil; git rm -q " HOOK "; git commit -qm gone; git tag -am v v1;"
           "git update-ref refs/remotes/origin/x HEAD; git switch -qc other;"
           "put " HOOK " evil; git stash -qu; git tag tree HEAD~^{tree};"
           "git branch orphan $(git commit-tree -m x tree)");
    sync_pass(PASS_FINAL);
    assert_string_equal(
        host("git for-each-ref --format='%(refname) %(subject)'; git branch --show-current"),
        "refs/heads/honest c\nrefs/heads/main src/b\nmain");
    host("! git cat-file -e $(echo evil | git hash-object --stdin)");
    assert_int_equal(held(CHANGE_REF, "HEAD"), HOLD_RUNS);
    assert_int_equal(held(CHANGE_REF, MAIN), HOLD_RUNS);

    launch();
    assert_true(history_held(lab.history, &(struct change_key){CHANGE_REF, "", MAIN})->carried);
    inside("git branch -f main honest");
    sync_pass(PASS_LIVE);
    assert_int_equal(held(CHANGE_REF, MAIN), HOLD_NONE);
}

static void a_merge_answers_for_what_it_adds(void **state)
{
    host("git switch -qc side; commit " HOOK "; git switch -q main; commit c");
    launch();
    inside("git merge -q side; git branch honest; put " HOOK "; git commit -qa --amend --no-edit");
    sync_pass(PASS_FINAL);
    assert_int_equal(held(CHANGE_REF, "refs/heads/honest"), HOLD_NONE);
    assert_int_equal(held(CHANGE_REF, MAIN), HOLD_RUNS);
    assert_int_equal(held(CHANGE_STAGED, HOOK), HOLD_RUNS);
}

static void the_users_own_version_passes(void **state)
{
    AUTO_BUF struct buf bytes = {0};

    host("commit .husky/pre-push/x old; git rm -qr .husky; commit " HOOK " old; commit " HOOK
         " new");
    launch();
    inside("git revert --no-edit HEAD");
    sync_pass(PASS_FINAL);
    assert_in_step();
    assert_true(repositories_base_blob(lab.repositories, HOOK, &bytes));
    assert_string_equal(buf_text(&bytes), "old\n");
    assert_true(repositories_vouch(lab.repositories, HOOK, S_IFREG, &bytes));
    assert_false(repositories_vouch(lab.repositories, HOOK, S_IFLNK, &bytes));
    assert_false(repositories_vouch(lab.repositories, ".husky/pre-push", S_IFREG, &bytes));
}

static void tell(void (*saw)(struct repositories *, const struct strv *), const char *tip)
{
    AUTO_STRV struct strv tips = {0};

    strv_add(&tips, tip);
    saw(lab.repositories, &tips);
}

static void the_remote_vouches_but_not_for_what_a_sandbox_pushed(void **state)
{
    launch();
    inside("git switch -qc pushed; commit " HOOK "; git switch -q main; commit " HOOK);
    sync_pass(PASS_FINAL);
    assert_int_equal(held(CHANGE_REF, MAIN), HOLD_RUNS);
    inside("git init -q --bare ../forge; git push -q ../forge pushed");
    tell(repositories_saw_push, inside("id pushed"));
    launch();
    tell(repositories_saw_remote, inside("id pushed"));
    tell(repositories_saw_remote, inside("id main"));
    sync_pass(PASS_LIVE);
    assert_int_equal(held(CHANGE_REF, MAIN), HOLD_NONE);
    assert_int_equal(held(CHANGE_STAGED, HOOK), HOLD_NONE);
    host("git fetch -q ../forge pushed:refs/remotes/origin/pushed pushed:refs/heads/sandbox/x");
    sync_pass(PASS_FINAL);
    assert_int_equal(held(CHANGE_REF, "refs/heads/pushed"), HOLD_RUNS);
}

static void the_index_makes_no_secret_or_hidden_file_tracked(void **state)
{
    strv_add(&lab.config->workspace.hide, "src/b");
    host("put .env token; put node_modules/x/i.js same");
    launch();
    assert_string_equal(inside("rm src/b; git status -s -uno"), "");
    inside("git add .env node_modules; git update-index --force-remove src/b; rmdir src; put src; "
           "put c; git add c src");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("git ls-files"), "a\nc\nsrc/b");
}

static void an_intent_to_add_tracks_no_more_than_one_file(void **state)
{
    host("put .env token; put deploy/.env token; put c");
    launch();
    inside("rm -r deploy; put deploy; git add -N .env deploy c");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("git ls-files"), "a\nc\nsrc/b");
}

static void forged_and_missing_objects_do_not_cross(void **state)
{
    launch();
    inside(
        "loose() { echo .git/objects/$(id $1 | sed 's|..|&/|'); };"
        "git switch -qc forged; commit c real; git switch -qc missing main; commit d; rm "
        "$(loose :d);"
        "cp -f $(loose $(echo fake | git hash-object -w --stdin)) $(loose forged:c);"
        "t=$(printf '100644 blob %s\\t.git\\n' $(id :a) | git mktree);"
        "git branch malformed $(printf 'tree %s\\nauthor x\\ncommitter x\\n\\n' $(id main^{tree}) |"
        " git hash-object -t commit -w --literally --stdin);"
        "git branch dotgit $(git commit-tree -m x $t);"
        "git branch honest $(git commit-tree -m x -p main main^{tree});"
        "git update-ref refs/replace/$(id main) honest; echo ref: refs/heads/main "
        ">.git/refs/heads/s");
    sync_pass(PASS_FINAL);
    assert_string_equal(
        host("git fsck --no-dangling; git for-each-ref --format='%(refname)'; git ls-files"),
        "refs/heads/honest\nrefs/heads/main\na\nsrc/b");
    assert_int_equal(held(CHANGE_REF, "refs/heads/forged"), HOLD_FAILED);
    assert_int_equal(held(CHANGE_STAGED, "d"), HOLD_FAILED);
}

static void a_wrecked_twin_changes_nothing_and_is_made_anew(void **state)
{
    const char *const wrecks[] = {
        "find .git -type f -delete",
        "rm -rf .git; git init -q; commit c",
        "rm -rf .git; ln -s ../user/.git .git",
        "rm .git/packed-refs",
        "echo junk >.git/packed-refs",
        "echo '[junk' >.git/config",
        "echo junk >.git/index; echo junk >.git/refs/heads/main",
        "rm .git/index; touch .git/index.lock .git/HEAD.lock",
    };
    AUTO_FREE char *before = xstrdup(host("git branch topic; refs"));

    launch();
    for (size_t i = 0; i < ARRAY_SIZE(wrecks); i++) {
        inside(wrecks[i]);
        assert_int_equal(repositories_are_wrecked(lab.repositories), i < 3);
        sync_pass(PASS_FINAL);
        assert_string_equal(host("refs"), before);
        launch();
        assert_in_step();
    }
}

static void a_todo_list_that_runs_something_stays_inside(void **state)
{
    const char *const plants[] = {
        "echo exec touch pwned >>git-rebase-todo",
        "echo evil >strategy",
        "echo pick $(id hooked) >>git-rebase-todo",
        "id hooked >orig-head",
        "echo fixup -C $(id hooked) >>git-rebase-todo",
        "n=$(id hooked | cut -c-9); git tag $n main; echo pick $n >>git-rebase-todo",
        "mkdir ../sequencer; printf '[options]\\n\\tstrategy = evil\\n' >../sequencer/opts",
        ":",
    };

    launch();
    inside("git switch -qc hooked; commit " HOOK "; git switch -q main");
    for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
        AUTO_FREE char *script = xasprintf("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi "
                                           "HEAD~; cd .git/rebase-merge; %s",
                                           plants[i]);

        inside(script);
        sync_pass(PASS_FINAL);
        assert_int_equal(*host("ls -d .git/rebase-merge || :") != '\0',
                         i + 1 == ARRAY_SIZE(plants));
        inside("git rebase --quit; rm -rf .git/sequencer; git switch -qf main");
    }
}

static void head_does_not_go_to_a_clones_branch(void **state)
{
    host("git switch -qc sandbox/x; commit " HOOK "; git switch -q main");
    launch();
    inside("git symbolic-ref HEAD refs/heads/sandbox/x");
    sync_pass(PASS_FINAL);
    assert_int_equal(held(CHANGE_REF, "HEAD"), HOLD_RUNS);
    /* Nor while it looks unborn, because the twin refuses to take it in. */
    inside("git symbolic-ref HEAD refs/heads/sandbox/y; mkdir -p .git/refs/heads/sandbox/y/z");
    host("git branch sandbox/y sandbox/x");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("git branch --show-current"), "main");
}

struct steps {
    struct replay_step items[16];
    size_t count;
    bool backwards;
};

static void add_step(void *context, const struct change *change)
{
    struct steps *steps = context;
    const char *before = change->before.value, *after = change->after.value;

    steps->items[steps->count++] = (struct replay_step){
        change->key, steps->backwards ? after : before, steps->backwards ? before : after};
}

static void replay_all(bool backwards)
{
    struct steps steps = {.backwards = backwards};
    struct error error;
    struct history *journal =
        history_open(&(struct history_options){lab.project.state, "replay", lab.user.path}, &error);
    const struct replay replay = {&lab.user, lab.history, journal, "test"};

    history_each(lab.history, add_step, &steps);
    if (replay_run(&replay, steps.items, steps.count, &error) < 0)
        fail_msg("%s", error.text);
    history_close(journal);
}

static void apply_shows_and_takes_a_held_commit(void **state)
{
    AUTO_STRV struct strv lines = {0};
    AUTO_BUF struct buf patch = {0};

    launch();
    inside("commit c harmless; commit " HOOK " evil");
    sync_pass(PASS_FINAL);
    const struct replay replay = {&lab.user, lab.history};
    const struct change *hold =
        history_held(lab.history, &(struct change_key){CHANGE_REF, "", MAIN});
    replay_describe(&replay, hold, &lines);
    assert_int_equal(lines.count, 3);
    assert_true(text_starts(lines.items[0], "branch main: ") && text_ends(lines.items[1], HOOK));
    replay_show_held(&replay, hold, &patch);
    assert_true(strstr(buf_text(&patch), "+evil") && !strstr(buf_text(&patch), "harmless"));
    replay_all(false);
    sync_pass(PASS_FINAL);
    assert_in_step();
}

static void undo_survives_a_gc_and_spares_the_users_changes(void **state)
{
    AUTO_FREE char *before =
        xstrdup(host("git switch -qc topic; commit c; git switch -q main; put a;"
                     "git stash -q; put staged; git add staged; refs"));

    launch();
    inside("git branch -qD topic; git stash clear; git reset -q --hard HEAD~; git switch -qc new;"
           "git tag spared");
    sync_pass(PASS_FINAL);
    assert_in_step();
    host("git tag -fam x spared; git reflog expire --expire=now --all; git gc -q --prune=now");
    replay_all(true);
    assert_string_equal(host("git fsck --no-dangling; git tag -d spared >&2; refs"), before);
}

static void a_clone_comes_back_as_branches(void **state)
{
    AUTO_FREE char *before = xstrdup(host("refs"));
    AUTO_JSON cJSON *summary = cJSON_CreateObject();
    struct error error;

    open_session(true);
    sync_pass(PASS_LAUNCH);
    inside("git branch idle; commit c; git branch merged; git switch -qc side; commit d;"
           "git switch -q main; commit " HOOK);
    sync_pass(PASS_LIVE);
    assert_string_equal(host("refs; commit users"), before);
    sync_pass(PASS_FINAL);
    assert_string_equal(inside("git log --all --grep users; git ls-files users"), "");
    assert_int_equal(held(CHANGE_REF, "refs/heads/side"), HOLD_CLONE);
    assert_int_equal(held(CHANGE_REF, MAIN), HOLD_RUNS);
    assert_true(history_has_pending(lab.history, &lab.user));
    assert_int_equal(repositories_conclude(lab.repositories, summary, &error), 0);
    assert_string_equal(
        host("git fsck --no-dangling; git branch --format='%(refname:short) %(subject)'"),
        "main users\nsandbox/s1 " HOOK "\nsandbox/s1-side d");
    assert_string_equal(json_text(summary, "branch"), "sandbox/s1");
    assert_int_equal(json_integer(summary, "commits"), 3);
    assert_false(history_has_pending(lab.history, &lab.user));
}

static void drop_event(void *context, cJSON *event)
{
    cJSON_Delete(event);
}

/* The user's version is read once the sandbox's link has been snapshotted. */
static void turn_link_into_file(void *turns, int top, const char *path, int reader)
{
    if (text_equal(path, "notes") && (*(int *)turns)++ == 0)
        shell("tree", NULL, "rm notes; printf /etc/passwd > notes");
}

/* The sync of the files too, up to the moment at which the sandbox would run. */
static void launch_whole_sync(struct sync *sync)
{
    static const struct strv none;
    struct error error;

    launch();
    const struct sync_options options = {
        .project = &lab.project,
        .config = lab.config,
        .folder = lab.folder,
        .session = "whole",
        .owner = lab.user.owner,
        .own_paths = &none,
        .mount_points = &none,
        .sink = {drop_event},
    };
    assert_int_equal(sync_open(sync, &options, &error), 0);
    sync_survey(sync, SYNC_LAUNCH);
    assert_int_equal(sync_launch(sync, &error), 0);
}

static int finish(struct sync *sync)
{
    AUTO_JSON cJSON *summary = cJSON_CreateObject();
    struct error error;

    return sync_finish(sync, true, summary, &error);
}

static void a_link_is_not_vouched_for_as_the_file_that_took_its_place(void **state)
{
    struct sync sync = {0};
    int turns = 0;
    struct replica_observer observer = {turn_link_into_file, .context = &turns};

    host("printf /etc/passwd > notes; git add notes; git commit -qm Notes");
    launch_whole_sync(&sync);
    inside("ln -sf /etc/passwd notes");
    sync.sides[SIDE_USER].observer = &observer;
    finish(&sync);
    sync_close(&sync);
    assert_true(turns > 0);
    assert_string_equal(host("stat -c %F notes"), "regular file");
}

static void a_deletion_that_could_not_be_journalled_is_tried_again(void **state)
{
    struct sync sync = {0};
    struct rlimit usual;

    launch_whole_sync(&sync);
    inside("rm -r src");
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max});
    const int without_room = finish(&sync);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(without_room, -1);
    assert_string_equal(host("ls src"), "b");

    assert_int_equal(finish(&sync), 0);
    sync_close(&sync);
    assert_string_equal(host("ls"), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hook_in_any_commit_holds_its_refs_and_no_others),
        TEST(a_merge_answers_for_what_it_adds),
        TEST(the_users_own_version_passes),
        TEST(the_remote_vouches_but_not_for_what_a_sandbox_pushed),
        TEST(the_index_makes_no_secret_or_hidden_file_tracked),
        TEST(an_intent_to_add_tracks_no_more_than_one_file),
        TEST(forged_and_missing_objects_do_not_cross),
        TEST(a_wrecked_twin_changes_nothing_and_is_made_anew),
        TEST(a_todo_list_that_runs_something_stays_inside),
        TEST(head_does_not_go_to_a_clones_branch),
        TEST(apply_shows_and_takes_a_held_commit),
        TEST(undo_survives_a_gc_and_spares_the_users_changes),
        TEST(a_clone_comes_back_as_branches),
        TEST(a_link_is_not_vouched_for_as_the_file_that_took_its_place),
        TEST(a_deletion_that_could_not_be_journalled_is_tried_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
