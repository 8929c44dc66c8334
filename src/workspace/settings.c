#include "workspace/settings.h"

#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "config/config.h"
#include "workspace/git_proof.h"
#include "workspace/git_refs.h"
#include "workspace/settings_rules.h"

#define REASON_RUNS                                                                                \
    "it runs something and was in no file or commit at launch; there is no telling whether you "   \
    "or the sandbox wrote it"

#define REASON_UNCHECKED                                                                           \
    "it runs something, and too many settings changed to look each one up in the history"

enum {
    SEARCHES_MAX = 500,
    SEARCHES_MS = 60000, /* each may read the whole history */
};

struct review {
    const struct keeper *keeper;
    struct git_view *view;
    const struct baseline *baseline;
    unsigned searches;
    int64_t deadline_ms;
    bool exhausted;
    struct git_proof proof;
};

static bool has_component(const char *relative, const char *name)
{
    AUTO_FREE char *framed_path = xasprintf("/%s/", relative);
    AUTO_FREE char *framed_name = xasprintf("/%s/", name);

    return strstr(framed_path, framed_name);
}

static bool is_unprotected(const struct baseline *baseline, const char *path)
{
    const char *relative = path_below(path, baseline->work_tree);

    STRV_FOREACH(name, &baseline->unprotected) {
        if (relative && has_component(relative, name))
            return true;
    }
    return false;
}

static bool is_exempt(const struct baseline *baseline, const char *path)
{
    return baseline_is_masked(baseline, path) || is_unprotected(baseline, path);
}

void settings_protect(struct baseline *baseline, const char *path)
{
    if (!is_unprotected(baseline, path))
        strv_add_unique(&baseline->protected, path);
}

/* Lists all but folders at and below `top`. False if there is too much to list. */
static bool list_files(const struct baseline *baseline, const struct tree *tree, const char *top,
                       struct strv *files)
{
    AUTO_STRV struct strv queue = {0};

    strv_add(&queue, top);
    for (size_t i = 0; i < queue.count; i++) {
        const char *path = queue.items[i];
        AUTO_STRV struct strv names = {0};
        struct stat status;

        if (is_exempt(baseline, path) || tree_stat(tree, path, &status) < 0)
            continue;
        if (!S_ISDIR(status.st_mode))
            strv_add(files, path);
        else if (!text_ends(path, "/" AGENT_CHECKOUTS_FOLDER)) /* whole checkouts, not settings */
            tree_list(tree, path, &names);
        if (queue.count + names.count > SETTINGS_FILES_MAX)
            return false;
        STRV_FOREACH(name, &names)
            strv_add_owned(&queue, path_join(path, name));
    }
    return true;
}

/* Protects the links on the way to `path`, and what they lead to. */
static void protect_target(struct baseline *baseline, const struct tree *tree, const char *path)
{
    AUTO_STRV struct strv links = {0};
    AUTO_FREE char *target = tree_follow(tree, path, &links);

    STRV_FOREACH(link, &links)
        settings_protect(baseline, link);
    if (target && links.count > 0 && !text_equal(target, baseline->work_tree))
        settings_protect(baseline, target);
}

int settings_learn(struct baseline *baseline, const struct tree *tree, struct error *error)
{
    size_t room = SETTINGS_BYTES_MAX;

    for (size_t i = 0; i < baseline->protected.count && i < SETTINGS_FILES_MAX; i++) {
        const char *top = baseline->protected.items[i];
        AUTO_STRV struct strv files = {0};

        protect_target(baseline, tree, top);
        if (!list_files(baseline, tree, top, &files))
            return error_set(error,
                             "%s holds over %d files, too many to guard; name the bulk of them in "
                             "workspace.unprotect",
                             top, SETTINGS_FILES_MAX);
        STRV_FOREACH(path, &files) {
            AUTO_ITEM struct item item = {0};
            if (!item_read(&item, tree, path, room < ITEM_SIZE_MAX ? room : ITEM_SIZE_MAX))
                continue;
            room -= item.data.length;
            snapshot_put(&baseline->settings, &item);
            if (S_ISLNK(item.mode))
                protect_target(baseline, tree, path);
        }
    }
    return 0;
}

static bool may_search(struct review *review)
{
    review->exhausted = ++review->searches > SEARCHES_MAX || clock_ms() > review->deadline_ms;
    return !review->exhausted;
}

static bool was_committed(struct review *review, const struct item *item)
{
    const char *relative = path_below(item->path, review->baseline->work_tree);
    AUTO_BUF struct buf object = {0}, tips = {0}, found = {0};
    struct error ignored;

    if (!relative || !item->whole || review->baseline->refs.count == 0 || !may_search(review) ||
        git_view_run(review->view, &item->data, &object, WORDS("hash-object", "--stdin"),
                     &ignored) != 0 ||
        object.length == 0)
        return false;

    const char *checkout = text_after(relative, SETTINGS_CHECKOUTS);
    const char *slash = checkout ? strchr(checkout, '/') : NULL;
    const char *tracked = slash ? slash + 1 : relative;
    AUTO_FREE char *path = xasprintf(":(literal)%s", tracked);
    AUTO_FREE char *wanted = xasprintf("--find-object=%s", text_trim(object.data));
    git_view_list_launch(review->view, "", &tips);
    git_view_run(review->view, &tips, &found,
                 WORDS("log", "--ignore-missing", "--stdin", "--full-history", "-m", "--root", "-1",
                       "--no-patch", "--format=%H %P", wanted, "--", path),
                 &ignored);

    /* The version may be the one that the commit made, or one that it replaced. */
    AUTO_STRV struct strv commits = {0};
    strv_split(&commits, buf_text(&found), " \n");
    return commits.count > 0 &&
           git_proof_of_history(&review->proof, review->view, commits.items[0]) &&
           git_proof_of_path(review->view, strv_array(&commits), tracked);
}

static bool runs(const struct item *before, const struct item *now)
{
    const bool comparable = before && before->whole && S_ISREG(before->mode);

    return !S_ISREG(now->mode) || !now->whole ||
           settings_rules_runs(now->path, comparable ? &before->data : NULL, &now->data);
}

/* For a file that was not recorded at launch, the launch commit's version stands in. */
static bool read_committed(struct review *review, const struct item *now, struct item *committed)
{
    const char *head = git_refs_find(&review->baseline->refs, "HEAD");
    const char *relative = path_below(now->path, review->baseline->work_tree);
    AUTO_FREE char *name = xasprintf("%s:%s", head ? head : "", relative);
    struct error ignored;

    *committed = (struct item){
        .path = xstrdup(now->path),
        .mode = S_IFREG | (S_ISREG(now->mode) ? now->mode & ACCESSPERMS : S_IRUSR | S_IWUSR),
        .data = {.max = ITEM_SIZE_MAX},
        .whole = true,
    };
    return head && may_search(review) &&
           git_view_run(review->view, NULL, &committed->data, WORDS("cat-file", "blob", name),
                        &ignored) == 0 &&
           git_proof_of_path(review->view, WORDS(head), relative);
}

static void review_file(struct review *review, const char *path, bool recorded)
{
    const struct item *before = snapshot_find(&review->baseline->settings, path);
    AUTO_ITEM struct item now = {0}, committed = {0};

    if (!item_read(&now, review->keeper->tree, path, ITEM_SIZE_MAX) || item_same(before, &now) ||
        !runs(before, &now))
        return;
    if (!recorded && read_committed(review, &now, &committed))
        before = &committed;
    if (!item_same(before, &now) && runs(before, &now) && !was_committed(review, &now))
        aside_take(review->keeper, path, before, ASIDE_SETTINGS,
                   review->exhausted ? REASON_UNCHECKED : REASON_RUNS);
}

static void put_back_missing(const struct review *review, const char *top)
{
    const struct snapshot *settings = &review->baseline->settings;

    for (size_t i = 0; i < settings->count; i++) {
        const struct item *item = settings->items[i];
        if (item->whole && path_below(item->path, top) &&
            !tree_has(review->keeper->tree, item->path))
            item_write(item, review->keeper->tree);
    }
}

static void review_protected(struct review *review, const char *top)
{
    const struct tree *tree = review->keeper->tree;
    AUTO_STRV struct strv links = {0}, files = {0};
    AUTO_FREE char *target = tree_follow(tree, top, &links);

    /* A folder on the way may have become a link, which the listing would stop at. */
    STRV_FOREACH(link, &links) {
        if (path_below(top, link))
            review_file(review, link, true);
    }
    if (!list_files(review->baseline, tree, top, &files)) {
        aside_take(review->keeper, top, NULL, ASIDE_SETTINGS, "it grew too large to be checked");
        put_back_missing(review, top);
        return;
    }
    STRV_FOREACH(path, &files)
        review_file(review, path, true);
}

static bool is_nested_setting(const struct baseline *baseline, const char *path)
{
    const char *relative = path_below(path, baseline->work_tree);

    return !is_exempt(baseline, path) &&
           (strstr(relative, SETTINGS_CHECKOUTS) || !baseline_is_protected(baseline, path));
}

/* Without our own file the next sandbox would be looser, so its removal is undone too. */
static void keep_own_config(const struct review *review)
{
    AUTO_FREE char *path = path_join(review->baseline->work_tree, CONFIG_REPOSITORY_FILE);
    const struct item *before = snapshot_find(&review->baseline->settings, path);
    AUTO_ITEM struct item empty = {
        .path = xstrdup(path),
        .mode = S_IFREG | S_IRUSR | S_IWUSR,
        .whole = true,
    };
    const struct tree *tree = review->keeper->tree;

    /* An empty file stands for the removal in the store. */
    if (before &&
        (tree_has_folder(tree, path) || (!tree_has(tree, path) && item_write(&empty, tree) == 0)))
        aside_take(review->keeper, path, before, ASIDE_SETTINGS,
                   "it was removed, which would loosen the next sandbox");
}

void settings_review(const struct keeper *keeper, struct git_view *view,
                     const struct changes *changes)
{
    struct review review = {
        .keeper = keeper,
        .view = view,
        .baseline = view->baseline,
        .deadline_ms = clock_ms() + SEARCHES_MS,
    };

    keep_own_config(&review);
    STRV_FOREACH(top, &review.baseline->protected)
        review_protected(&review, top);
    STRV_FOREACH(path, &changes->settings) {
        if (is_nested_setting(review.baseline, path))
            review_file(&review, path, false);
    }
    git_proof_free(&review.proof);
}
