#include "workspace/aside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/stored.h"

#define CONTENT "content"

enum {
    ID_DIGITS = 8
};

static const char *const cause_names[] = {"plant", "unattributed", "settings", "replaced"};

bool aside_cause_is(const cJSON *record, enum aside_cause cause)
{
    return text_equal(json_text(record, "cause"), cause_names[cause]);
}

char *aside_folder(const char *state, const char *id)
{
    return xasprintf("%s/" ASIDE_FOLDER "/%s", state, id);
}

cJSON *aside_record(const char *state, const char *id, struct error *error)
{
    AUTO_FREE char *folder = aside_folder(state, id);

    return stored_read(folder, STORED_RECORD, error);
}

char *aside_name(const cJSON *record)
{
    const char *path = json_text_or(record, "path", "");
    const char *relative = path_below(path, json_text_or(record, "work_tree", "/"));

    return xstrdup(text_is_empty(relative) ? path : relative);
}

static cJSON *describe(const struct keeper *keeper, const char *path, enum aside_cause cause,
                       const char *reason)
{
    const struct tree_root *root = tree_root_of(keeper->tree, path);
    cJSON *record = cJSON_CreateObject();

    json_set_text(record, "work_tree", keeper->tree->roots[0].path);
    json_set_text(record, "root", root ? root->path : NULL);
    json_set_text(record, "path", path);
    json_set_text(record, "cause", cause_names[cause]);
    json_set_text(record, "reason", reason);
    json_set_text(record, "session", keeper->session);
    json_set_text(record, "time", clock_timestamp().text);
    return record;
}

void aside_give_up(const struct keeper *keeper, const char *path, const char *reason)
{
    AUTO_JSON cJSON *record = describe(keeper, path, ASIDE_PLANT, reason);

    keeper->on_record(keeper->context, record);
}

/* Renames; between filesystems, copies a small file or a link and then removes it. */
static int move(const struct tree *from, const char *source, const struct tree *to,
                const char *target)
{
    AUTO_FREE char *source_parent = path_parent(source);
    AUTO_FREE char *target_parent = path_parent(target);
    AUTO_CLOSE int source_folder = tree_make_folder(from, source_parent);
    AUTO_CLOSE int target_folder = tree_make_folder(to, target_parent);
    AUTO_ITEM struct item item = {0};

    if (source_folder < 0 || target_folder < 0)
        return -1;
    if (renameat(source_folder, path_name(source), target_folder, path_name(target)) == 0)
        return 0;
    if (errno != EXDEV || !item_read(&item, from, source, ITEM_SIZE_MAX) || !item.whole)
        return -1;
    alloc_replace(&item.path, target);
    return item_write(&item, to) < 0 ? -1 : unlinkat(source_folder, path_name(source), 0);
}

static bool move_to_store(const struct keeper *keeper, const char *folder, cJSON *record)
{
    AUTO_TREE struct tree store = {0};
    AUTO_FREE char *content = path_join(folder, CONTENT);
    struct error ignored;

    /* The record comes first: a crash in between must not leave something without a name. */
    return file_make_folders(folder, S_IRWXU, &ignored) == 0 &&
           stored_write(folder, STORED_RECORD, record, &ignored) == 0 &&
           tree_add_root(&store, folder, &ignored) == 0 &&
           move(keeper->tree, json_text(record, "path"), &store, content) == 0;
}

/* For a full disk, or a folder on another filesystem. Git runs no hook of such a name. */
static bool rename_in_place(const struct keeper *keeper, const char *folder, cJSON *record)
{
    const char *path = json_text(record, "path");
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *beside = xasprintf("%s/set-aside-%s.sample", parent, json_text(record, "id"));
    struct error ignored;

    if (move(keeper->tree, path, keeper->tree, beside) < 0)
        return false;
    json_set_text(record, "kept_at", beside);
    stored_write(folder, STORED_RECORD, record, &ignored);
    return true;
}

bool aside_take(const struct keeper *keeper, const char *path, const struct item *put_back,
                enum aside_cause cause, const char *reason)
{
    const struct digest id = digest_random(ID_DIGITS);
    AUTO_FREE char *folder = aside_folder(keeper->state, id.hex);
    AUTO_JSON cJSON *record = describe(keeper, path, cause, reason);

    json_set_text(record, "id", id.hex);
    if (!move_to_store(keeper, folder, record) && !rename_in_place(keeper, folder, record)) {
        AUTO_FREE char *trouble =
            xasprintf("%s, and moving it failed: %s", reason, strerror(errno));
        stored_remove(folder);
        if (tree_has(keeper->tree, path))
            aside_give_up(keeper, path, trouble);
        return false;
    }
    if (put_back && put_back->whole && item_write(put_back, keeper->tree) < 0) {
        AUTO_FREE char *trouble =
            xasprintf("%s; writing the earlier version failed: %s", reason, strerror(errno));
        json_set_text(record, "reason", trouble);
    }
    keeper->on_record(keeper->context, record);
    return true;
}

/* Opens the tree in which the kept thing lies, and returns its path. */
static char *find_content(const char *state, const cJSON *record, struct tree *tree,
                          struct error *error)
{
    const char *kept_at = json_text(record, "kept_at");
    AUTO_FREE char *folder = aside_folder(state, json_text_or(record, "id", ""));
    AUTO_FREE char *content = kept_at ? xstrdup(kept_at) : path_join(folder, CONTENT);

    tree->unlocks = true;
    if (tree_add_root(tree, kept_at ? json_text(record, "root") : folder, error) < 0)
        return NULL;
    if (!tree_has(tree, content)) {
        error_errno(error, "cannot find what was kept at %s", content);
        return NULL;
    }
    return TAKE(content);
}

int aside_read(const char *state, const cJSON *record, struct item *item, struct error *error)
{
    AUTO_TREE struct tree store = {0};
    AUTO_FREE char *content = find_content(state, record, &store, error);

    if (!content)
        return -1;
    if (!item_read(item, &store, content, ITEM_SIZE_MAX))
        return error_errno(error, "cannot read %s", content);
    return 0;
}

int aside_restore(struct keeper keeper, const cJSON *record, struct error *error)
{
    AUTO_TREE struct tree store = {0}, tree = {.unlocks = true};
    AUTO_FREE char *content = find_content(keeper.state, record, &store, error);
    AUTO_FREE char *folder = aside_folder(keeper.state, json_text_or(record, "id", ""));
    const char *path = json_text_or(record, "path", "");

    if (!content || tree_add_root(&tree, json_text_or(record, "work_tree", ""), error) < 0 ||
        tree_add_root(&tree, json_text(record, "root"), error) < 0)
        return -1;
    keeper.tree = &tree;
    if (tree_has(&tree, path) &&
        !aside_take(&keeper, path, NULL, ASIDE_REPLACED, "was replaced by `restore`"))
        return error_set(error, "cannot move %s out of the way; move it yourself", path);
    if (move(&store, content, &tree, path) < 0)
        return error_errno(error, "cannot move %s to %s", content, path);

    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int parent_folder = tree_make_folder(&tree, parent);
    tree_hand_over(parent_folder, path_name(path));
    stored_remove(folder);
    return 0;
}
