/* Honest work with git on both sides of a pair. */
#include "git_pair_lab.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"

static void a_twin_starts_as_the_users_repository(void **state)
{
    host("git tag -am v v1; git branch topic; git update-ref refs/remotes/origin/main HEAD;"
         "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main;"
         "put a; git stash -q; put a; git stash push -qm second; put c; git add c;"
         "touch -d '1 hour ago' a c src/b; git status");
    launch();
    assert_in_step();
    /* diff-files goes by the stat data alone. */
    assert_string_equal(inside("git diff-files --name-only; git fsck --no-dangling"), "");
    assert_string_equal(host("id stash@{1}"), inside("id stash@{1}"));
    assert_true(repositories_track(lab.repositories, "src"));
    assert_true(repositories_track(lab.repositories, "c"));
    assert_false(repositories_track(lab.repositories, "sr"));
}

static void work_crosses_both_ways(void **state)
{
    const char *const steps[] = {
        "commit $RANDOM",
        "git switch -qc t$RANDOM; commit src/b; git tag -am v v$RANDOM; git notes add -m note",
        "git branch -m renamed$RANDOM; git pack-refs --all",
        "git branch -m $(git branch --show-current)/below",
        "put a; git stash -q; put a; git stash -q; put a; git stash -q",
        "git stash drop -q stash@{1}",
        "git stash clear; git tag -d $(git tag)",
        "put ../user/later; put ../tree/later; git add -N later",
        "git rm -qf later",
        "git mv a d; put src/b; git add -u; git update-index --chmod=+x d",
        "git reset -q --hard; git rm -qr src; put src; git add src",
        "git reset -q --hard; git switch -q --detach; commit a",
        "git switch -q main; git commit -q --amend -m other",
    };

    launch();
    for (size_t i = 0; i < 2 * ARRAY_SIZE(steps); i++) {
        const bool outward = i < ARRAY_SIZE(steps);

        (outward ? inside : host)(steps[i % ARRAY_SIZE(steps)]);
        sync_pass(PASS_FINAL);
        assert_in_step();
        (outward ? host : inside)("git clean -fdq; git checkout-index -af");
    }
}

static void a_live_pass_goes_by_the_watch(void **state)
{
    host("git branch old");
    launch();
    sync_pass(PASS_LIVE);
    sync_pass(PASS_LIVE);
    assert_false(repositories_have_news(lab.repositories));
    inside("git switch -qc deep/er; commit c; git branch -qD old");
    const int64_t began_ms = clock_ms();
    sync_pass(PASS_LIVE);
    const bool was_slow = clock_ms() - began_ms >= 500;
    assert_string_equal(host("subject"), "c");
    assert_true(lab.progress.tracking_changed);
    /* A deletion settles first, though on a busy machine one pass may outlast that. */
    assert_true(was_slow || strcmp(host("id old"), "none") != 0);
    for (int i = 0; i < 100 && lab.progress.again_ms; i++) {
        usleep(50000);
        sync_pass(PASS_LIVE);
    }
    assert_in_step();
    host("git update-ref refs/heads/deep/er HEAD~");
    sync_pass(PASS_LIVE);
    assert_in_step();
}

static long children_faults(void)
{
    struct rusage usage;

    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt;
}

static void a_warm_launch_runs_no_git_and_writes_nothing(void **state)
{
    static const char listing[] = "find git tree -printf '%p %C@\\n' | sort | cksum";

    host("git init -q ../lib; (cd ../lib; commit x); git submodule -q add ../lib lib;"
         "git update-index --split-index");
    for (int session = 0; session < 2; session++) {
        AUTO_FREE char *before = xstrdup(session ? shell("", NULL, listing) : "");
        AUTO_JSON cJSON *summary = cJSON_CreateObject();
        struct error error;

        open_session(false);
        const long faults = children_faults();
        assert_int_equal(repositories_add(lab.repositories, "lib"), REPOSITORY_PAIRED);
        assert_true(repositories_track(lab.repositories, "lib/x"));
        assert_true(repositories_track(lab.repositories, "a"));
        sync_pass(PASS_LAUNCH);
        if (session == 0)
            inside("commit c");
        sync_pass(PASS_FINAL);
        assert_int_equal(repositories_conclude(lab.repositories, summary, &error), 0);
        assert_int_equal(json_integer(summary, "commits"), session == 0);
        assert_int_equal(children_faults() == faults, session == 1);
        assert_int_equal(text_equal(shell("", NULL, listing), before), session == 1);
    }
}

static void a_ref_that_both_moved_arrives_beside(void **state)
{
    launch();
    host("commit users");
    inside("commit agents");
    sync_pass(PASS_LIVE);
    inside("commit more");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("subject main; subject sandbox/s1-main"), "users\nmore");
    assert_int_equal(held(CHANGE_REF, "refs/heads/main"), HOLD_CONFLICT);
    launch();
    assert_in_step();
}

static void a_branch_of_another_worktree_stays(void **state)
{
    host("git worktree add -q -b other ../other; git worktree add -q within");
    launch();
    assert_int_equal(repositories_add(lab.repositories, "within"), REPOSITORY_WORKTREE);
    inside("git switch -q other; commit c");
    sync_pass(PASS_FINAL);
    assert_int_equal(held(CHANGE_REF, "HEAD"), HOLD_CONFLICT);
    assert_string_equal(host("subject other; git branch --show-current"), "src/b\nmain");
}

static void every_kind_of_checkout_works(void **state)
{
    const char *const kinds[] = {
        "git -C origin worktree add -q ../user",
        "git clone -q --depth 1 file://$PWD/origin user",
        "git clone -q --shared origin user",
        "git clone -q --sparse --filter=blob:none file://$PWD/origin user",
        "git clone -q origin user; cd user; git sparse-checkout init --cone --sparse-index",
        "git clone -q origin user; git -C user update-index --index-version 4",
        "git init -q --object-format=sha256 user; cd user; commit a",
        "git init -q user",
    };

    shell("", NULL, "mv user origin; git -C origin config uploadpack.allowFilter true");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        shell("", NULL, kinds[i]);
        launch();
        assert_string_equal(inside("git status --short; commit c; put d; git add d"), "");
        sync_pass(PASS_FINAL);
        assert_in_step();
        assert_string_equal(host("git status --short"), " D c\nAD d");
        end_session();
        shell("", NULL, "rm -rf user tree git .local");
        lab.sessions = 0;
    }
}

static void a_partial_clone_can_pull_inside(void **state)
{
    shell("", NULL,
          "mv user origin; git -C origin config uploadpack.allowFilter true;"
          "git clone -q --filter=blob:none file://$PWD/origin user; cd origin; commit a; commit a");
    launch();
    inside("git config remote.origin.url \"$PWD/../origin\"; git pull -q; commit c");
    sync_pass(PASS_FINAL);
    assert_in_step();
}

static void borrowed_objects_are_mounted_without_the_config(void **state)
{
    struct spec spec = {0};
    AUTO_FREE char *origin = path_join(lab.folder, "origin/.git/objects");

    shell("", NULL,
          "mv user origin; git clone -q --shared origin user; mkdir -p user/.git/lfs/objects;"
          "echo $PWD >>user/.git/objects/info/alternates");
    launch();
    repositories_mount(lab.repositories, &spec, &(struct strv){0});
    assert_int_equal(spec.mount_count, 3);
    assert_true(spec_mount_at(&spec, origin)->read_only);
    assert_true(spec_mount_at(&spec, inside("tail -1 .git/objects/info/alternates"))->read_only);
    spec_free(&spec);
}

static void a_repository_that_appears_gets_its_objects(void **state)
{
    launch();
    host("git init -q new; cd new; commit x; put y; git add y");
    assert_int_equal(repositories_add(lab.repositories, "new"), REPOSITORY_PAIRED);
    sync_pass(PASS_LIVE);
    host("cd new; commit z; put a; git stash -qu");
    sync_pass(PASS_LIVE);
    assert_string_equal(host("cd new; refs"), inside("cd new; git fsck --no-dangling 2>&1; refs"));
    host("rm -rf new/.git");
    repositories_remove(lab.repositories, "new");
    inside("test ! -e new/.git");
}

static void a_repository_made_inside_is_adopted_without_its_settings(void **state)
{
    struct error error;

    host("rm -rf .git");
    launch();
    inside("git init -qb trunk; git config core.fsmonitor ./evil; put .git/hooks/post-merge;"
           "git -c core.fsmonitor= add .; git -c core.fsmonitor= commit -qm first");
    assert_int_equal(replay_adopt(&lab.user, &lab.sandbox, "", &error), 0);
    assert_int_equal(repositories_add(lab.repositories, ""), REPOSITORY_PAIRED);
    sync_pass(PASS_FINAL);
    assert_string_equal(host("git status -sb; subject; grep -c 'evil\\|worktree' .git/config || :;"
                             "test ! -e .git/hooks/post-merge"),
                        "## trunk\nfirst\n0");
}

static void settings_flow_in_without_credentials(void **state)
{
    host("git remote add origin https://me:SECRET@forge.example/x; git config credential.helper "
         "SECRET;"
         "git config http.https://forge.example.extraHeader SECRET; git config github.token SECRET;"
         "git config url.https://SECRET@forge.example.insteadOf x:; git config core.hooksPath "
         "$PWD/h;"
         "git config -f .git/more 'odd.a \"b\\.c' $'x\"\\ny'; git config include.path more;"
         "put .git/hooks/pre-push; put .git/info/exclude junk");
    launch();
    assert_string_equal(
        inside("grep -rc SECRET .git/config || :; ls .git/hooks; cat .git/info/exclude;"
               "git config core.hooksPath; git config 'odd.a \"b\\.c'"),
        "0\npre-push\njunk\n/workspace/user/h\nx\"\ny");
    inside("git config own.key 1; git remote add own https://own.example; git branch b;"
           "git config branch.b.remote own; git config branch.b.merge refs/heads/b;"
           "git config branch.main.remote origin; git config branch.main.merge refs/heads/main");
    host("git config later.on 2; git config --unset core.hooksPath; rm .git/hooks/pre-push");
    sync_pass(PASS_LIVE);
    assert_string_equal(inside("git config --get-regexp '^own|later|hookspath'; ls .git/hooks"),
                        "later.on 2\nown.key 1");
    assert_string_equal(host("git config --get-regexp 'own|^branch'"),
                        "branch.main.merge refs/heads/main\nbranch.main.remote origin");
    inside("git remote remove origin");
    sync_pass(PASS_LIVE);
    assert_string_equal(host("git config branch.main.remote"), "origin");
}

static void what_root_writes_belongs_to_the_owner(void **state)
{
    if (geteuid() != 0)
        skip();
    host("git config --global safe.directory '*'; chmod 711 ..;"
         "chown -R 4242:4242 .");
    launch();
    inside("git switch -qc topic; commit c; put a; git stash -q; git branch -qu main; put d; git "
           "add d");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("find . ! -uid 4242; git config branch.topic.remote"), ".");
    assert_in_step();
}

static void a_rebase_changes_hands(void **state)
{
    host("git switch -qc topic; commit a mine; commit c; git switch -q main; commit a theirs;"
         "git switch -q topic; ! git rebase main");
    launch();
    assert_in_step();
    inside("put a both; git add a; git rebase --continue");
    sync_pass(PASS_FINAL);
    assert_in_step();
    host("test ! -e .git/rebase-merge");

    inside("git switch -qc third main~; commit a third; commit e; ! git rebase main");
    sync_pass(PASS_FINAL);
    assert_in_step();
    assert_string_equal(
        host("put a all; git add a; git rebase --continue >&2; git log --format=%s -3;"
             "git branch --show-current"),
        "e\na\na\nthird");
    sync_pass(PASS_LIVE);
    inside("test ! -e .git/rebase-merge");
}

static void the_twin_recovers_from_the_users_gc(void **state)
{
    host("git switch -qc doomed; commit c");
    launch();
    inside("git switch -qc mine; commit " HOOK "; git switch -q main");
    sync_pass(PASS_FINAL);
    host("git branch -qD doomed; git reflog expire --expire=now --all; git gc -q --prune=now");
    launch();
    inside("git fsck; git log --all --reflog; git status; git gc -q");
    assert_in_step();
}

static void large_files_cross_if_they_are_what_they_claim(void **state)
{
    launch();
    inside("at() { s=$(echo $1 | sha256sum); echo .git/lfs/objects/${s:0:2}/${s:2:2}/${s:0:64}; };"
           "put $(at honest) honest; put $(at claimed) forged; commit c");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("cat .git/lfs/objects/*/*/*"), "honest");
}

static void a_checkout_explains_absences_and_a_commit_does_not(void **state)
{
    host("git switch -qc wide; for i in $(seq 300); do put many/$i; done; git add .; git commit "
         "-qm w");
    launch();
    inside("git switch -q main");
    sync_pass(PASS_FINAL);
    assert_in_step();
    assert_int_equal(repositories_explain(lab.repositories, "many/1"), ABSENCE_CHECKED_OUT);
    inside("git switch -q wide");
    sync_pass(PASS_FINAL);
    inside("git update-index --skip-worktree a; git rm -qr many; git commit -qm gone");
    assert_int_equal(repositories_explain(lab.repositories, "many/1"), ABSENCE_UNEXPLAINED);
    assert_int_equal(repositories_explain(lab.repositories, "a"), ABSENCE_SPARSE);
    sync_pass(PASS_FINAL);
    assert_int_equal(held(CHANGE_REF, "refs/heads/wide"), HOLD_WIPE);
    assert_int_equal(held(CHANGE_STAGED, "many/1"), HOLD_WIPE);
    launch();
    assert_in_step();
}

/* More than may move one by one, and their deletion from a packed-refs file. */
static void thousands_of_refs_cross_in_one_pass(void **state)
{
    launch();
    inside("commit c; seq -f \"$(id HEAD) refs/tags/t%04g\" 5100 >> .git/packed-refs");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("git tag | wc -l; subject"), "5100\nc");

    host("rm .git/refs/tags/t00?[1-9]");
    launch();
    assert_in_step();
}

static void a_ref_that_git_refuses_holds_no_other(void **state)
{
    launch();
    inside("git tag one; git tag two; git tag three");
    host("touch -d yesterday .git/refs/tags/two.lock");
    sync_pass(PASS_FINAL);
    assert_string_equal(host("git tag"), "one\nthree");
    assert_int_equal(held(CHANGE_REF, "refs/tags/two"), HOLD_FAILED);
}

static void a_hook_that_found_no_room_goes_in_later(void **state)
{
    struct rlimit usual;

    launch();
    host("head -c 200000 /dev/zero > .git/hooks/pre-commit");
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, usual.rlim_max});
    launch();
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_string_equal(inside("ls .git/hooks"), "");

    launch();
    assert_string_equal(inside("ls .git/hooks"), "pre-commit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_twin_starts_as_the_users_repository),
        TEST(work_crosses_both_ways),
        TEST(a_live_pass_goes_by_the_watch),
        TEST(a_warm_launch_runs_no_git_and_writes_nothing),
        TEST(a_ref_that_both_moved_arrives_beside),
        TEST(a_branch_of_another_worktree_stays),
        TEST(every_kind_of_checkout_works),
        TEST(a_partial_clone_can_pull_inside),
        TEST(borrowed_objects_are_mounted_without_the_config),
        TEST(a_repository_that_appears_gets_its_objects),
        TEST(a_repository_made_inside_is_adopted_without_its_settings),
        TEST(settings_flow_in_without_credentials),
        TEST(what_root_writes_belongs_to_the_owner),
        TEST(a_rebase_changes_hands),
        TEST(the_twin_recovers_from_the_users_gc),
        TEST(large_files_cross_if_they_are_what_they_claim),
        TEST(a_checkout_explains_absences_and_a_commit_does_not),
        TEST(thousands_of_refs_cross_in_one_pass),
        TEST(a_ref_that_git_refuses_holds_no_other),
        TEST(a_hook_that_found_no_room_goes_in_later),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
