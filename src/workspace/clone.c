#include "workspace/clone.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/git_file.h"
#include "workspace/git.h"
#include "workspace/git_refs.h"
#include "workspace/git_url.h"
#include "workspace/stored.h"

#define ANSWER_MAX 4096

char *clone_work_tree(const char *state, const char *session)
{
    return xasprintf("%s/" CLONE_FOLDER "/%s/work", state, session);
}

char *clone_store(const char *state)
{
    return path_join(state, "repository.git");
}

static int run(const char *git_dir, const char *work_tree, const char *const *arguments,
               struct error *error)
{
    const struct git_call call = {.git_dir = git_dir, .work_tree = work_tree, .as_user = true};

    return git_run_attached(&call, -1, arguments, error) == 0 ? 0 : -1;
}

/* Our own bare copy, which no sandbox sees: commits come back to it, and it saves downloads. */
static int update_store(const struct clone_order *order, struct error *error)
{
    const char *store = order->source, *url = order->url;
    /* Beside the clone, so that it goes with it after a crash. */
    AUTO_FREE char *draft = xasprintf("%s.git", order->work_tree);
    AUTO_FREE char *plain_url = git_url_without_secret(url);

    if (file_is_folder(store))
        return run(store, NULL,
                   WORDS("fetch", "--quiet", "--no-write-fetch-head", "--update-head-ok", "--", url,
                         "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"),
                   error);
    int result = run(NULL, NULL,
                     WORDS("clone", "--quiet", "--bare", "--no-hardlinks", "--origin=origin",
                           "--template=", "--", url, draft),
                     error);
    if (result == 0)
        result = run(draft, NULL, WORDS("config", "remote.origin.url", plain_url), error);
    if (result == 0 && rename(draft, store) < 0 && !file_is_folder(store))
        result = error_errno(error, "cannot create %s", store);
    stored_remove(draft);
    return result;
}

/* Hard links would let the sandbox damage the source's objects. */
static int clone_url(const struct clone_order *order, const char *git_dir, struct error *error)
{
    AUTO_FREE char *plain_url = git_url_without_secret(order->url);

    if (update_store(order, error) < 0)
        return error_prefix(error, "cannot clone %s with your own git access", plain_url);
    if (run(NULL, NULL,
            WORDS("clone", "--quiet", "--no-hardlinks", "--origin=origin", "--template=", "--",
                  order->source, order->work_tree),
            error) < 0)
        return -1;
    return run(git_dir, NULL, WORDS("config", "remote.origin.url", plain_url), error);
}

static int copy_remotes(const struct git_config *config, const char *git_dir, struct error *error)
{
    AUTO_FREE char *path = path_join(git_dir, "config");
    AUTO_BUF struct buf text = {0};

    for (size_t i = 0; i < config->count; i++) {
        const struct git_setting *setting = &config->items[i];
        AUTO_FREE char *value = git_url_without_secret(setting->value);

        if (git_config_key_is(setting->key, "remote.*.*url") ||
            git_config_key_is(setting->key, "remote.*.fetch") ||
            git_config_key_is(setting->key, "branch.*.remote") ||
            git_config_key_is(setting->key, "branch.*.merge"))
            git_file_add_setting(&text, setting->key, value);
    }
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, buf_text(&text), text.length) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

/* A mirror has the same branches and remote branches as its source. */
static int clone_folder(const struct clone_order *order, const char *git_dir, struct error *error)
{
    if (run(NULL, NULL,
            WORDS("-c", "safe.directory=*", "clone", "--quiet", "--mirror", "--no-hardlinks",
                  "--dissociate", "--origin=origin",
                  "--template=", "--upload-pack=git -c 'safe.directory=*' upload-pack", "--",
                  order->source, git_dir),
            error) < 0)
        return error_prefix(error, "cannot clone %s", order->source);
    if (run(git_dir, NULL, WORDS("config", "--remove-section", "remote.origin"), error) < 0 ||
        run(git_dir, NULL, WORDS("config", "core.bare", "false"), error) < 0 ||
        copy_remotes(order->config, git_dir, error) < 0)
        return -1;
    return run(git_dir, order->work_tree,
               WORDS("reset", "--quiet", "--hard", "--no-recurse-submodules"), error);
}

static int hand_over(const struct clone_order *order, struct error *error)
{
    AUTO_FREE char *top = xstrdup(order->work_tree);
    char *const tops[] = {top, NULL};
    FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    int result = walk ? 0 : error_errno(error, "cannot read %s", top);

    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (lchown(entry->fts_path, order->owner.uid, order->owner.gid) < 0)
            result = error_errno(error, "cannot give %s to the sandbox's user", entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return result;
}

int clone_make(const struct clone_order *order, struct error *error)
{
    AUTO_FREE char *folder = path_parent(order->work_tree);
    AUTO_FREE char *git_dir = path_join(order->work_tree, ".git");

    if (file_make_folders(folder, S_IRWXU, error) < 0 ||
        (order->url ? clone_url : clone_folder)(order, git_dir, error) < 0)
        return -1;
    return order->owner.uid == geteuid() ? 0 : hand_over(order, error);
}

/* Keeps those of `refs` whose commit neither the launch nor `other` (or NULL) had. */
static int keep_new(struct git_view *view, struct strv *refs, const char *other,
                    struct error *error)
{
    AUTO_BUF struct buf input = {0}, output = {0};
    AUTO_STRV struct strv all = *refs, commits = {0};

    *refs = (struct strv){0};
    if (all.count == 0)
        return 0;
    git_view_list_launch(view, "^", &input);
    if (other)
        buf_printf(&input, "^%s\n", other);
    STRV_FOREACH(ref, &all)
        buf_printf(&input, "%s\n", git_refs_object(ref));
    if (git_view_run(view, &input, &output, WORDS("rev-list", "--stdin"), error) != 0)
        return -1;
    strv_split(&commits, buf_text(&output), "\n");
    strv_sort(&commits);
    STRV_FOREACH(ref, &all) {
        if (strv_sorted_contains(&commits, git_refs_object(ref)))
            strv_add(refs, ref);
    }
    return 0;
}

/* Lists "NAME OBJECT" for each branch to make: HEAD's, and those with work that HEAD lacks. */
static int choose_branches(struct git_view *view, const struct strv *refs, struct strv *chosen,
                           struct error *error)
{
    const char *session = view->baseline->session;
    AUTO_STRV struct strv others = {0};

    STRV_FOREACH(ref, refs) {
        AUTO_FREE char *name = git_refs_name(ref);
        const char *branch = text_after(name, "refs/heads/"), *tip = git_refs_object(ref);

        if (text_equal(git_refs_find(&view->baseline->refs, name), tip))
            continue;
        if (branch)
            strv_printf(&others, "sandbox/%s-%s %s", session, branch, tip);
        else if (text_equal(name, "HEAD"))
            strv_printf(chosen, "sandbox/%s %s", session, tip);
    }
    if (keep_new(view, chosen, NULL, error) < 0 ||
        keep_new(view, &others, git_refs_find(refs, "HEAD"), error) < 0)
        return -1;
    strv_add_all(chosen, strv_array(&others));
    if (chosen->count > CLONE_BRANCHES_MAX)
        return error_set(error, "it has over %d new branches", CLONE_BRANCHES_MAX);
    return 0;
}

/* A pack that our own git made, checked object by object on its way in. */
static int copy_objects(struct git_view *view, const struct strv *chosen, struct error *error)
{
    const struct git_call source = {.git_dir = view->baseline->clone_source};
    AUTO_FREE char *stem = path_join(view->folder, "new");
    AUTO_BUF struct buf input = {0}, name = {.max = ANSWER_MAX};

    git_view_list_launch(view, "^", &input);
    STRV_FOREACH(branch, chosen)
        buf_printf(&input, "%s\n", git_refs_object(branch));
    if (git_view_run(view, &input, &name, WORDS("pack-objects", "--quiet", "--revs", stem),
                     error) != 0)
        return -1;
    AUTO_FREE char *path =
        xasprintf("%s-%.*s.pack", stem, (int)strcspn(buf_text(&name), "\n"), buf_text(&name));
    AUTO_CLOSE int pack = open(path, O_RDONLY | O_CLOEXEC);
    if (pack < 0)
        return error_errno(error, "cannot read %s", path);
    const int status =
        git_run_attached(&source, pack, WORDS("index-pack", "--stdin", "--strict"), error);
    return status == 0 ? 0 : -1;
}

int clone_bring_back(struct git_view *view, const struct strv *refs, struct strv *branches,
                     struct error *error)
{
    const struct git_call source = {.git_dir = view->baseline->clone_source};
    AUTO_STRV struct strv chosen = {0};

    if (choose_branches(view, refs, &chosen, error) < 0 ||
        (chosen.count > 0 && copy_objects(view, &chosen, error) < 0))
        return -1;
    STRV_FOREACH(branch, &chosen) {
        AUTO_FREE char *name = git_refs_name(branch);
        AUTO_FREE char *ref = xasprintf("refs/heads/%s", name);
        if (git_run_attached(&source, -1, WORDS("update-ref", ref, git_refs_object(branch)),
                             error) != 0)
            return -1;
        strv_add(branches, name);
    }
    return 0;
}

static bool has_other_refs(const struct baseline *baseline, const struct strv *refs)
{
    STRV_FOREACH(ref, refs) {
        AUTO_FREE char *name = git_refs_name(ref);
        if (text_starts(name, "refs/") && !text_starts(name, "refs/heads/") &&
            !text_starts(name, "refs/remotes/") &&
            !text_equal(git_refs_find(&baseline->refs, name), git_refs_object(ref)))
            return true;
    }
    return false;
}

bool clone_has_more(struct git_view *view, const struct strv *refs)
{
    const char *head = git_refs_find(refs, "HEAD");
    AUTO_FREE char *modules = path_join(view->baseline->git_dir, "modules");
    AUTO_FREE char *worktrees = path_join(view->baseline->git_dir, "worktrees");
    AUTO_BUF struct buf output = {.max = ANSWER_MAX};
    struct error ignored;

    if (has_other_refs(view->baseline, refs) || tree_has(view->tree, modules) ||
        tree_has(view->tree, worktrees) || (!head && view->baseline->refs.count > 0))
        return true;
    /* Plumbing only: `git status` would run git in nested repositories. Ignored files count. */
    return git_view_run(view, NULL, NULL, WORDS("read-tree", head ? head : "--empty"), &ignored) !=
               0 ||
           git_view_run(
               view, NULL, &output,
               WORDS("ls-files", "--modified", "--others", "--directory", "--no-empty-directory"),
               &ignored) != 0 ||
           output.length > 0;
}

int clone_keep(const struct baseline *baseline, struct error *error)
{
    AUTO_FREE char *folder = path_parent(baseline->work_tree);
    AUTO_JSON cJSON *record = cJSON_CreateObject();

    json_set_text(record, "session", baseline->session);
    json_set_text(record, "path", baseline->work_tree);
    json_set_text(record, "time", clock_timestamp().text);
    return stored_write(folder, STORED_RECORD, record, error);
}

int clone_remove(const char *work_tree)
{
    AUTO_FREE char *folder = path_parent(work_tree);
    AUTO_FREE char *record = path_join(folder, STORED_RECORD);
    AUTO_FREE char *doomed = path_join(folder, "removed");

    if (file_exists(record))
        return 0;
    /* After a kill, half a clone must not pass for one with work in it. */
    rename(work_tree, doomed);
    return stored_remove(folder) == 0 || errno == ENOENT ? 0 : -1;
}
