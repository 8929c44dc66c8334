/*
 * A user's folder and a private copy, with real git on both sides. No file sync runs between them,
 * and no container: `inside` gives git the objects that the mount would.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/git/replay.h"
#include "workspace/git/repositories.h"
#include "workspace/project.h"

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define HOOK ".husky/pre-commit"

static const char shell_functions[] =
    "put() { mkdir -p \"$(dirname \"$1\")\"; echo \"${2:-$RANDOM$RANDOM}\" >\"$1\"; }\n"
    "commit() { put \"$@\"; git add -f \"$1\"; git commit -qm \"$1\"; }\n"
    "id() { git rev-parse -q --verify \"$1\" || echo none; }\n"
    "subject() { git log -1 --format=%s \"$@\"; }\n"
    "refs() { git for-each-ref; git symbolic-ref -q HEAD || id HEAD; git stash list --format=%H%gs;"
    " git ls-files --stage; }\n";

static struct {
    char folder[64];
    char session[16];
    int sessions;
    struct project project;
    struct config *config;
    struct replica user, sandbox;
    struct policy *policy;
    struct history *history;
    struct watch *watch;
    struct repositories *repositories;
    struct git_progress progress;
    char *git_folder;
    struct buf output[2];
} lab;

/* Its output, without the last newline, lasts until the call after next. */
static const char *shell(const char *where, const char *variable, const char *script)
{
    static int turn;
    struct buf *output = &lab.output[turn ^= 1];
    AUTO_FREE char *whole = xasprintf("%s%s", shell_functions, script);
    AUTO_FREE char *folder = path_join(lab.folder, where), *home = xasprintf("HOME=%s", lab.folder);
    const struct process_options options = {
        .argv = WORDS("bash", "-euc", whole),
        .env =
            WORDS("PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "EMAIL=t@lab.example",
                  "GIT_AUTHOR_NAME=T", "GIT_COMMITTER_NAME=T", "GIT_EDITOR=true", home, variable),
        .folder = folder,
    };
    AUTO_BUF struct buf errors = {0};
    struct error error;

    buf_clear(output);
    if (process_run(&options, &(struct process_io){.output = output, .errors = &errors}, &error))
        fail_msg("%s\n%s%s", script, buf_text(output), buf_text(&errors));
    if (text_ends(buf_text(output), "\n"))
        buf_truncate(output, output->length - 1);
    return buf_text(output);
}

static const char *host(const char *script)
{
    return shell("user", NULL, script);
}

static const char *inside(const char *script)
{
    AUTO_FREE char *borrowed =
        xasprintf("GIT_ALTERNATE_OBJECT_DIRECTORIES=%s/objects", lab.project.git_common_dir);

    return shell("tree", lab.project.git_common_dir ? borrowed : NULL, script);
}

static void sync_pass(enum pass pass)
{
    struct error error;

    watch_read(lab.watch);
    if (repositories_sync(lab.repositories, pass, &lab.progress, &error) < 0)
        fail_msg("%s", error.text);
}

static void end_session(void)
{
    if (!lab.repositories)
        return;
    repositories_free(TAKE(lab.repositories));
    watch_free(lab.watch);
    history_close(lab.history);
    policy_free(lab.policy);
    replica_close(&lab.user);
    replica_close(&lab.sandbox);
    project_free(&lab.project);
    free(lab.git_folder);
}

static bool is_tracked(void *context, const char *path)
{
    return repositories_track(lab.repositories, path);
}

static bool find_synced(void *context, const char *path, struct stamp *user, struct stamp *sandbox)
{
    return replica_stat(&lab.user, path, user) == 0 &&
           replica_stat(&lab.sandbox, path, sandbox) == 0 && user->mtime == sandbox->mtime;
}

/* All of a launch but its pass. The first copies the files. */
static void open_session(bool clone)
{
    const struct file_owner owner = {geteuid(), getegid()};
    AUTO_FREE char *user = path_join(lab.folder, "user"), *tree = path_join(lab.folder, "tree");
    struct error error;

    end_session();
    if (lab.sessions == 0)
        shell("", NULL, "cp -a user tree; find tree -name .git -prune -exec rm -rf {} +");
    snprintf(lab.session, sizeof lab.session, "s%d", ++lab.sessions);
    assert_int_equal(project_locate(&lab.project, user, &error), 0);
    assert_int_equal(file_make_scratch_folders(lab.project.state, 0700, &error), 0);
    assert_int_equal(replica_open(&lab.user, user, owner, &error), 0);
    assert_int_equal(replica_open(&lab.sandbox, tree, owner, &error), 0);
    lab.policy = policy_new(
        &(struct policy_options){lab.config, &lab.user, &(struct strv){0}, is_tracked}, &error);
    lab.history = history_open(
        &(struct history_options){lab.project.state, lab.session, user, .clone = clone}, &error);
    assert_true(lab.policy && lab.history);
    lab.watch = watch_new();
    lab.git_folder = path_join(lab.folder, "git");
    lab.repositories = repositories_new(&(struct repositories_options){
        &lab.project, lab.session, lab.git_folder, &lab.user, &lab.sandbox, lab.policy, lab.history,
        lab.watch, clone, &lab.config->workspace.hide, find_synced});
    if (lab.project.git_dir)
        assert_int_equal(repositories_add(lab.repositories, ""), REPOSITORY_PAIRED);
}

static void launch(void)
{
    open_session(false);
    sync_pass(PASS_LAUNCH);
}

static enum hold held(enum change_kind kind, const char *name)
{
    const struct change *change = history_held(lab.history, &(struct change_key){kind, "", name});

    return change ? change->hold : HOLD_NONE;
}

static void count_hold(void *count, const struct change *change)
{
    *(int *)count += change->hold != HOLD_NONE;
}

static void assert_in_step(void)
{
    int holds = 0;

    assert_string_equal(host("git write-tree >&2 || :; git fsck --no-dangling; refs"),
                        inside("refs"));
    history_each(lab.history, count_hold, &holds);
    assert_int_equal(holds, 0);
}

static int set_up(void **state)
{
    memset(&lab, 0, sizeof lab);
    strcpy(lab.folder, "/tmp/test-git-XXXXXX");
    if (!mkdtemp(lab.folder) || clearenv() != 0 || setenv("HOME", lab.folder, 1) != 0)
        return -1;
    json_init();
    lab.config = config_new();
    shell("", NULL,
          "git config --global init.defaultBranch main; git config --global protocol.file.allow "
          "always; git init -q user; cd user; commit a; commit src/b");
    return 0;
}

static int tear_down(void **state)
{
    end_session();
    config_free(lab.config);
    buf_free(&lab.output[0]);
    buf_free(&lab.output[1]);
    return file_remove_tree(AT_FDCWD, lab.folder);
}
