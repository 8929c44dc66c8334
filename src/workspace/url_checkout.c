#include "workspace/url_checkout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/git/command.h"
#include "workspace/project.h"
#include "workspace/stored.h"

#define HEADS "refs/heads/"
#define TRACKING "refs/remotes/origin/"
/* A reflog would quote the URL. */
#define NO_REFLOG "-c", "core.logAllRefUpdates=false"

enum {
    REMOTE_PATIENCE_MS = 60000
};

/* No sandbox can write any of these. */
struct checkout {
    const struct project *project;
    char *store;   /* repository.git */
    char *git_dir; /* the checkout's own, in the store's `worktrees` */
    char *work_tree;
};

/* With the user's own settings and on their terminal, since the remote may ask for a password. */
static int run(const char *git_dir, const char *work_tree, const char *const *arguments,
               struct error *error)
{
    const struct git_call call = {.git_dir = git_dir, .work_tree = work_tree, .as_user = true};

    return git_run_attached(&call, -1, arguments, error) == 0 ? 0 : -1;
}

static int set(const char *git_dir, const char *key, const char *value, struct error *error)
{
    return run(git_dir, NULL, WORDS("config", "--replace-all", key, value), error);
}

/* Not `--bare`, which would make a branch of each of the remote's, and no remote-tracking ones. */
static int clone_store(const struct checkout *checkout, struct error *error)
{
    const struct project *project = checkout->project;
    AUTO_FREE char *draft = path_join(project->state, "repository.draft");
    AUTO_FREE char *git_dir = path_join(draft, ".git");
    int result = 0;

    stored_remove(draft);
    if (run(NULL, NULL,
            WORDS(NO_REFLOG, "clone", "--quiet", "--no-checkout", "--no-hardlinks",
                  "--origin=origin", "--template=", "--", project->url, draft),
            error) < 0 ||
        set(git_dir, "remote.origin.url", project->identity, error) < 0 ||
        set(git_dir, "core.bare", "true", error) < 0)
        result = -1;
    else if (rename(git_dir, checkout->store) < 0)
        result = error_errno(error, "cannot create %s", checkout->store);
    stored_remove(draft);
    return result;
}

static int fetch(const struct checkout *checkout, struct error *error)
{
    if (run(checkout->store, NULL,
            WORDS(NO_REFLOG, "fetch", "--quiet", "--no-write-fetch-head", "--prune", "--tags",
                  "--force", "--no-recurse-submodules", "--", checkout->project->url,
                  "+" HEADS "*:" TRACKING "*"),
            error) < 0)
        return -1;
    /* The store of release 0.1 has none. */
    return set(checkout->store, "remote.origin.fetch", "+" HEADS "*:" TRACKING "*", error);
}

/* The branch in "ref: refs/heads/NAME" at the start of what git says, or NULL. */
static char *ask_branch(const struct checkout *checkout, const char *const *arguments)
{
    AUTO_BUF struct buf answer = {0};
    const struct git_call call = {.git_dir = checkout->store,
                                  .as_user = true,
                                  .output = &answer,
                                  .timeout_ms = REMOTE_PATIENCE_MS};
    struct error ignored;

    git_run(&call, arguments, &ignored);
    const char *ref = text_after(buf_text(&answer), "ref: ");
    const char *name = text_after(ref ? ref : buf_text(&answer), HEADS);
    return name ? xstrndup(name, strcspn(name, "\t\n")) : NULL;
}

static int list_refs(const struct checkout *checkout, struct strv *refs, struct error *error)
{
    AUTO_BUF struct buf names = {0};
    const struct git_call call = {.git_dir = checkout->store,
                                  .as_user = true,
                                  .output = &names,
                                  .timeout_ms = REMOTE_PATIENCE_MS};

    if (git_run(&call, WORDS("for-each-ref", "--format=%(refname)", HEADS, TRACKING), error) != 0)
        return -1;
    strv_split(refs, buf_text(&names), "\n");
    strv_sort(refs);
    return 0;
}

static bool remote_has(const struct strv *refs, const char *branch)
{
    AUTO_FREE char *tracking = xasprintf(TRACKING "%s", branch);

    return strv_sorted_contains(refs, tracking);
}

/* The remote is asked again only if the one that it had is gone, or was never born. */
static char *find_default_branch(const struct checkout *checkout, const struct strv *refs)
{
    AUTO_FREE char *known = ask_branch(checkout, WORDS("symbolic-ref", "HEAD"));

    if (known && remote_has(refs, known))
        return TAKE(known);
    char *told =
        ask_branch(checkout, WORDS("ls-remote", "--symref", "--", checkout->project->url, "HEAD"));
    return told ? told : xstrdup(known ? known : "main");
}

/* The default branch, and any other in the store, follow the remote. Returned work does not. */
static int move_branches(const struct checkout *checkout, const struct strv *refs,
                         const char *default_branch, struct error *error)
{
    AUTO_BUF struct buf commands = {0};
    const struct git_call call = {.git_dir = checkout->store, .as_user = true};

    STRV_FOREACH(ref, refs) {
        const char *branch = text_after(ref, TRACKING);
        AUTO_FREE char *own = xasprintf(HEADS "%s", branch ? branch : "");

        if (branch && (text_equal(branch, default_branch) ||
                       (strv_sorted_contains(refs, own) && !text_starts(branch, "sandbox/"))))
            buf_printf(&commands, "update %s %s\n", own, ref);
    }
    AUTO_CLOSE int input = process_input(buf_text(&commands), commands.length);
    if (input < 0)
        return error_errno(error, "cannot move the branches of %s", checkout->store);
    return git_run_attached(&call, input, WORDS("update-ref", "--stdin"), error) == 0 ? 0 : -1;
}

static int track(const struct checkout *checkout, const char *branch, bool born,
                 struct error *error)
{
    AUTO_FREE char *head = xasprintf(HEADS "%s", branch);
    AUTO_FREE char *tracking = xasprintf(TRACKING "%s", branch);
    AUTO_FREE char *remote_key = xasprintf("branch.%s.remote", branch);
    AUTO_FREE char *merge_key = xasprintf("branch.%s.merge", branch);
    const char *store = checkout->store;

    if (run(store, NULL, WORDS("symbolic-ref", "HEAD", head), error) < 0 ||
        set(store, remote_key, "origin", error) < 0 || set(store, merge_key, head, error) < 0)
        return -1;
    return born ? run(store, NULL, WORDS("symbolic-ref", TRACKING "HEAD", tracking), error) : 0;
}

static int PRINTF_LIKE(4, 5)
    write_line(const char *folder, const char *name, struct error *error, const char *format, ...)
{
    AUTO_FREE char *path = path_join(folder, name);
    va_list args;

    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    if (file_make_scratch_folders(folder, ACCESSPERMS, error) < 0)
        return -1;
    return file_write_scratch(path, line, strlen(line), S_IRUSR | S_IWUSR, error);
}

/*
 * The remote chooses the files, and nothing else: a clone brings no hook and no setting, so the
 * only filters that its attributes can name are those in the user's own config. The worktree is
 * linked by hand, because `git worktree add` refuses a branch without commits.
 */
static int check_out(const struct checkout *checkout, const char *branch, struct error *error)
{
    const char *git_dir = checkout->git_dir, *work_tree = checkout->work_tree;

    if (write_line(git_dir, "HEAD", error, "ref: " HEADS "%s\n", branch) < 0 ||
        write_line(git_dir, "commondir", error, "../..\n") < 0 ||
        write_line(git_dir, "gitdir", error, "%s/.git\n", work_tree) < 0 ||
        write_line(work_tree, ".git", error, "gitdir: %s\n", git_dir) < 0 ||
        run(git_dir, work_tree, WORDS("reset", "--quiet", "--hard", "--no-recurse-submodules"),
            error) < 0)
        return -1;
    return run(git_dir, work_tree, WORDS("clean", "--quiet", "-ffdx"), error);
}

static int update(const struct checkout *checkout, struct error *error)
{
    AUTO_STRV struct strv refs = {0};

    if ((file_is_folder(checkout->store) ? fetch : clone_store)(checkout, error) < 0)
        return error_prefix(error, "cannot clone %s with your own git access",
                            checkout->project->identity);
    if (list_refs(checkout, &refs, error) < 0)
        return -1;
    AUTO_FREE char *branch = find_default_branch(checkout, &refs);
    if (move_branches(checkout, &refs, branch, error) < 0 ||
        track(checkout, branch, remote_has(&refs, branch), error) < 0)
        return -1;
    return check_out(checkout, branch, error);
}

int url_checkout_update(struct project *project, struct error *error)
{
    AUTO_FREE char *named = path_join(project->state, "checkout");

    if (file_make_folders(named, S_IRWXU, error) < 0)
        return -1;
    AUTO_CLOSE int lock = open(named, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *state = realpath(project->state, NULL);
    if (lock < 0 || !state || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return error_errno(error, "cannot lock %s", named);

    AUTO_FREE char *store = path_join(state, "repository.git");
    AUTO_FREE char *git_dir = path_join(store, "worktrees/checkout");
    /* Its name is the one that it has inside. */
    AUTO_FREE char *work_tree = xasprintf("%s/checkout/%s", state, path_name(project->inside_root));
    if (update(&(struct checkout){project, store, git_dir, work_tree}, error) < 0)
        return -1;
    alloc_replace(&project->work_tree, work_tree);
    project_read_git(project);
    return fd_take(&lock);
}
