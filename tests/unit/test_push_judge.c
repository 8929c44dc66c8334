/* The judge, on packs and repositories that real git made, and that a forger then worked on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "push/git_head.h"
#include "push/judge.h"

/* `push OLD NEW [KNOWN]` prints the request for refs/heads/topic to a host that has KNOWN. */
static const char shell_functions[] =
    "commit() { echo \"$1\" >>file; git add file; git commit -qm \"$1\"; git tag \"$1\"; }\n"
    "id() { git rev-parse \"$1\"; }\n"
    "loose() { echo .git/objects/$(id $1 | sed 's|..|&/|'); }\n"
    "line() { printf '%04x' $(($(printf \"$1\" | wc -c) + 4)); printf \"$1\"; }\n"
    "push() {\n"
    "  if [ $1 = none ]; then old=$(id $2 | tr 1-9a-f 0); else old=$(id $1); fi\n"
    "  line \"$old $(id $2) ${REF:-refs/heads/topic}\\0 object-format=$(id "
    "--show-object-format)\"\n"
    "  printf 0000\n"
    "  printf '%s\\n' $2 ^${3:-$1} | git pack-objects -q --revs --thin --stdout ${PACKING:-}\n"
    "}\n";

static char folder[64];

static int make_folder(void **state)
{
    strcpy(folder, "/tmp/test-judge-XXXXXX");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_folder(void **state)
{
    return file_remove_tree(AT_FDCWD, folder);
}

static struct buf shell(const char *script)
{
    AUTO_FREE char *whole = xasprintf("%s%s", shell_functions, script);
    const struct process_options options = {
        .argv = WORDS("bash", "-euc", whole),
        .env = WORDS("PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "EMAIL=t@lab.example",
                     "GIT_AUTHOR_NAME=T", "GIT_COMMITTER_NAME=T"),
        .folder = folder,
    };
    AUTO_BUF struct buf errors = {0};
    struct buf output = {0};
    struct error error;

    if (process_run(&options, &(struct process_io){.output = &output, .errors = &errors}, &error))
        fail_msg("%s", buf_text(&errors));
    return output;
}

static int open_in_folder(const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    return open(path, O_PATH | O_DIRECTORY);
}

/* The first ref of the report on the request that the script prints. */
static cJSON *judge(const char *script)
{
    AUTO_BUF struct buf body = shell(script);
    AUTO_CLOSE int objects = open_in_folder(".git/objects");
    AUTO_CLOSE int borrowed = open_in_folder("borrowed");
    AUTO_JSON cJSON *report =
        judge_body(JUDGE_PUSH, body.data, body.length, (struct judge_objects){{objects, borrowed}});

    assert_string_equal(json_text_or(report, "error", ""), "");
    return cJSON_Duplicate(json_first(json_get(report, "refs")), true);
}

static bool is_force(const char *script)
{
    AUTO_JSON cJSON *ref = judge(script);

    return json_flag(ref, "force");
}

static void assert_gains(const char *script, const char *subjects)
{
    AUTO_JSON cJSON *ref = judge(script);
    AUTO_STRV struct strv found = {0};

    JSON_FOREACH(commit, json_get(ref, "commits"))
        strv_add(&found, strchr(commit->valuestring, ' ') + 1);
    AUTO_FREE char *joined = strv_join(&found, " ");
    assert_string_equal(joined, subjects);
    assert_true(json_flag(ref, "complete"));
    assert_false(json_flag(ref, "force"));
}

/* a - b - c - d, with x on top of a. */
#define HISTORY "commit a; commit b; commit c; commit d; git checkout -q --detach a; commit x\n"
#define REPOSITORY "git init -q; " HISTORY

static void a_fast_forward_is_told_from_a_rewrite(void **state)
{
    assert_gains(REPOSITORY "push b d", "d c");
    assert_true(is_force("push b x"));
    assert_true(is_force("push d b"));
    assert_true(is_force("REF=refs/tags/v1 push b d"));
    assert_gains("git merge -q -s ours -m m d; push d HEAD", "m x");
}

static void sha256_repositories_are_judged_alike(void **state)
{
    assert_gains("git init -q --object-format=sha256; " HISTORY "push b d", "d c");
    assert_true(is_force("push b x"));
    assert_gains("git gc -q; push a d c", "d c b");
}

static void a_new_ref_lists_what_the_pack_brings(void **state)
{
    assert_gains(REPOSITORY "push none d b", "d c");
    assert_gains("git tag -am note v1 d; REF=refs/tags/v1 push none v1 c", "d");
}

static void a_new_ref_owns_up_to_a_commit_that_is_too_large(void **state)
{
    AUTO_JSON cJSON *ref = judge(REPOSITORY "seq 300000 | git commit -q --allow-empty -F -\n"
                                            "commit y; push none y a");

    assert_true(cJSON_IsFalse(json_get(ref, "complete")));
    assert_gains("seq 300000 >file; commit z; push none z y", "z");
}

static void commits_that_the_host_has_are_read_from_the_workspace(void **state)
{
    assert_gains(REPOSITORY "push a d c", "d c b");
    assert_gains("git gc -q; push a d c", "d c b");
    assert_gains("git pack-objects -q --all --index-version=2,12 .git/objects/pack/new </dev/null "
                 ">/dev/null; rm -f .git/objects/pack/pack-*; push a d c",
                 "d c b");
}

static void and_from_the_objects_that_it_borrows(void **state)
{
    assert_gains(REPOSITORY "push a d c >request; mv .git/objects borrowed; cat request", "d c b");
    assert_gains("mv borrowed .git/objects; git gc -q; mv .git/objects borrowed; cat request",
                 "d c b");
    assert_true(is_force("mv borrowed elsewhere; cat request"));
}

static void commits_stored_as_deltas_are_read(void **state)
{
    const char *const scripts[] = {
        "git init -q; commit a; long=$(seq 300); for n in $(seq 40); do\n"
        "git commit -q --allow-empty -m n$n -m \"$long\"; done; push a HEAD",
        "PACKING=--delta-base-offset push a HEAD",
        "git gc -q; git verify-pack -v .git/objects/pack/*.idx | grep -qE 'commit( +\\w+){5}'\n"
        "push a HEAD HEAD",
    };

    for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
        AUTO_BUF struct buf body = shell(scripts[i]);
        AUTO_CLOSE int objects = i == 2 ? open_in_folder(".git/objects") : -1;
        AUTO_JSON cJSON *report =
            judge_body(JUDGE_PUSH, body.data, body.length, (struct judge_objects){{objects, -1}});
        const cJSON *ref = json_first(json_get(report, "refs"));

        assert_false(json_flag(ref, "force"));
        assert_int_equal(json_integer(ref, "count"), 40);
    }
}

/* Each forgery makes x look like a child of d, and git itself believes it. */
#define FORGED_X                                                                                   \
    REPOSITORY "commit y; push d y x >request\n"                                                   \
               "forged=$(git commit-tree -p d -m x x^{tree})\n"
#define GIT_BELIEVES_IT "\ngit merge-base --is-ancestor d y; cat request"

static void a_forged_object_proves_nothing(void **state)
{
    assert_true(is_force(FORGED_X "cp -f $(loose $forged) $(loose x)" GIT_BELIEVES_IT));
}

static void a_forged_pack_index_proves_nothing(void **state)
{
    assert_true(is_force(FORGED_X "rm -f $(loose x); cd .git/objects/pack\n"
                                  "index=p-$(echo $forged | git pack-objects -q p).idx\n"
                                  "chmod u+w $index; printf $(id x | sed 's/../\\\\x&/g') |\n"
                                  "dd of=$index bs=1 seek=1032 conv=notrunc status=none\n"
                                  "cat ../../../request"));
}

static void replacements_and_grafts_prove_nothing(void **state)
{
    assert_true(is_force(FORGED_X "git replace x $forged" GIT_BELIEVES_IT));
    assert_true(is_force(
        "git replace -d x >/dev/null; echo $(id x) $(id d) >.git/info/grafts" GIT_BELIEVES_IT));
}

static void only_real_parent_lines_count(void **state)
{
    assert_true(is_force(REPOSITORY
                         "push d $(git cat-file commit x | sed \"/^committer/a parent "
                         "$(id d)\" | git hash-object -w -t commit --literally --stdin)"));
}

static void a_history_declared_shallow_is_cut_there(void **state)
{
    assert_true(is_force(REPOSITORY "line \"shallow $(id c)\"; push b d"));
    assert_gains("line \"shallow $(id b)\\n\"; push b d", "d c");
}

static void no_link_or_alternate_leads_out_of_the_workspace(void **state)
{
    assert_false(
        is_force(REPOSITORY "push a d c >request; cp -r .git/objects outside; cat request"));
    assert_true(
        is_force("at=$(loose b); ln -sf $PWD/outside/${at#.git/objects/} $at; cat request"));
    assert_true(is_force("rm -f $(loose b); echo $PWD/outside >.git/objects/info/alternates\n"
                         "git cat-file -e b; cat request"));
    assert_true(is_force("git repack -qad; mv .git/objects/pack packs\n"
                         "ln -s $PWD/packs .git/objects/pack; cat request"));
    assert_true(is_force("at=$(loose b); mkdir -p ${at%/*}; mkfifo $at; cat request"));
}

static void head_is_read_loose_packed_and_detached(void **state)
{
    const char *const scripts[] = {REPOSITORY, "git checkout -qb topic d", "git pack-refs --all"};

    for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
        AUTO_FREE char *script = xasprintf("%s\nprintf $(id HEAD)", scripts[i]);
        AUTO_BUF struct buf expected = shell(script);
        AUTO_CLOSE int work_tree = open_in_folder(".");
        AUTO_FREE char *head = git_head_read(work_tree);

        assert_string_equal(head, buf_text(&expected));
    }
    AUTO_BUF struct buf ignored = shell("id HEAD >outside; ln -sf $PWD/outside .git/HEAD");
    AUTO_CLOSE int work_tree = open_in_folder(".");
    assert_null(git_head_read(work_tree));
    AUTO_BUF struct buf moved =
        shell("cp --remove-destination outside .git/HEAD; mv .git away; ln -s away .git");
    assert_null(git_head_read(work_tree));
}

/* Returns the number of the first thing that should not have gone as it did. */
static int try_confinement(int objects, int parent)
{
    AUTO_STRV struct strv names = {0};
    struct error error;
    const bool has_landlock = confine_has_landlock();
    const pid_t test = getppid();

    if (judge_confine((struct judge_objects){{-1, objects}}, &error) < 0)
        return 1;
    if (file_open_beneath(objects, "inside", O_RDONLY, 0) < 0 || fd_list(objects, &names) < 0)
        return 2;
    if (socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || kill(test, 0) == 0)
        return 3;
    if (has_landlock && (file_open_beneath(parent, "outside", O_RDONLY, 0) >= 0 ||
                         file_open_beneath(objects, "inside", O_WRONLY, 0) >= 0))
        return 4;
    execl("/bin/false", "false", NULL);
    return 0;
}

static void the_judge_can_only_read_objects(void **state)
{
    AUTO_BUF struct buf ignored = shell("mkdir objects; touch objects/inside outside");
    AUTO_CLOSE int objects = open_in_folder("objects");
    AUTO_CLOSE int parent = open_in_folder(".");
    const pid_t child = fork();

    if (child == 0)
        _exit(try_confinement(objects, parent));
    assert_int_equal(process_wait(child), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_fast_forward_is_told_from_a_rewrite),
        TEST(sha256_repositories_are_judged_alike),
        TEST(a_new_ref_lists_what_the_pack_brings),
        TEST(a_new_ref_owns_up_to_a_commit_that_is_too_large),
        TEST(commits_that_the_host_has_are_read_from_the_workspace),
        TEST(and_from_the_objects_that_it_borrows),
        TEST(commits_stored_as_deltas_are_read),
        TEST(a_forged_object_proves_nothing),
        TEST(a_forged_pack_index_proves_nothing),
        TEST(replacements_and_grafts_prove_nothing),
        TEST(only_real_parent_lines_count),
        TEST(a_history_declared_shallow_is_cut_there),
        TEST(no_link_or_alternate_leads_out_of_the_workspace),
        TEST(head_is_read_loose_packed_and_detached),
        TEST(the_judge_can_only_read_objects),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
