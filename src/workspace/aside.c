#include "workspace/aside.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/stored.h"

#define CONTENT "content"
#define EARLIER "earlier" /* the version to put back, until that is done */
#define MOVING_FOLDER "moving"

enum {
    ID_DIGITS = 8
};

static const char *const cause_names[] = {"plant", "unattributed", "settings", "replaced"};

bool aside_cause_is(const cJSON *record, enum aside_cause cause)
{
    return text_equal(json_text(record, "cause"), cause_names[cause]);
}

static char *folder_of(const char *state, const char *id)
{
    return xasprintf("%s/" ASIDE_FOLDER "/%s", state, id);
}

cJSON *aside_record(const char *state, const char *id, struct error *error)
{
    AUTO_FREE char *folder = folder_of(state, id);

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

/*
 * Apart from move(), since a thing that has moved must not pass for one that has not. The new name
 * comes first, so that a crash leaves two copies rather than none.
 */
static int sync_move(const struct tree *from, const char *source, const struct tree *to,
                     const char *target)
{
    AUTO_FREE char *source_parent = path_parent(source);
    AUTO_FREE char *target_parent = path_parent(target);
    AUTO_CLOSE int source_folder = tree_make_folder(from, source_parent);
    AUTO_CLOSE int target_folder = tree_make_folder(to, target_parent);
    struct stat status;

    if (source_folder < 0 || target_folder < 0 || tree_stat(to, target, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode)) {
        AUTO_CLOSE int file = file_open_beneath(target_folder, path_name(target), O_RDONLY, 0);
        if (file < 0 ? syncfs(target_folder) < 0 : fsync(file) < 0)
            return -1;
    }
    return fd_sync_folder(target_folder) < 0 ? -1 : fd_sync_folder(source_folder);
}

static int move_into_workspace(const struct tree *from, const char *source, const struct tree *to,
                               const char *target)
{
    if (move(from, source, to, target) < 0)
        return -1;
    AUTO_FREE char *parent = path_parent(target);
    AUTO_CLOSE int folder = tree_make_folder(to, parent);
    tree_hand_over(folder, path_name(target));
    return sync_move(from, source, to, target);
}

static char *mark_of(const char *state, const char *id)
{
    return xasprintf("%s/" MOVING_FOLDER "/%s", state, id);
}

/* A mark that nobody has locked tells aside_settle() of a move that was cut short. */
static int lock_mark(const char *mark)
{
    AUTO_FREE char *folder = path_parent(mark);
    struct error ignored;

    file_make_folders(folder, S_IRWXU, &ignored);
    AUTO_CLOSE int fd = open(mark, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR);
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ? -1 : fd_take(&fd);
}

/* Among 50,000 ids, two would be alike one time in four. */
static struct digest unused_id(const char *state)
{
    for (;;) {
        const struct digest id = digest_random(ID_DIGITS);
        AUTO_FREE char *folder = folder_of(state, id.hex);
        if (!file_exists(folder))
            return id;
    }
}

/* The record and the earlier version come first, so that a kill at any later step loses nothing. */
static bool prepare_store(struct tree *store, const char *folder, cJSON *record,
                          const struct item *put_back)
{
    AUTO_FREE char *earlier = path_join(folder, EARLIER);
    struct error ignored;

    if (file_make_folders(folder, S_IRWXU, &ignored) < 0 ||
        stored_write(folder, STORED_RECORD, record, &ignored) < 0 ||
        tree_add_root(store, folder, &ignored) < 0)
        return false;
    if (!put_back)
        return true;
    struct item copy = *put_back;
    copy.path = earlier;
    return item_write(&copy, store) == 0;
}

static void PRINTF_LIKE(2, 3) add_to_reason(cJSON *record, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *more = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *reason = xasprintf("%s; %s", json_text(record, "reason"), more);
    json_set_text(record, "reason", reason);
}

/* For a full disk, or a folder on another filesystem. Git runs no hook of such a name. */
static int rename_in_place(const struct tree *tree, const char *folder, cJSON *record)
{
    const char *path = json_text(record, "path");
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *beside = xasprintf("%s/set-aside-%s.sample", parent, json_text(record, "id"));
    struct error error;

    json_set_text(record, "kept_at", beside);
    if (stored_write(folder, STORED_RECORD, record, &error) < 0)
        add_to_reason(record, "`restore` has no record of it (%s), and it lies at %s",
                      strerror(error.code), beside);
    return move(tree, path, tree, beside);
}

/* Returns -1 if it is still in place, and 1 if the earlier version is still to be put back. */
static int take(const struct keeper *keeper, cJSON *record, const struct item *put_back)
{
    const char *path = json_text(record, "path");
    AUTO_FREE char *folder = folder_of(keeper->state, json_text(record, "id"));
    AUTO_FREE char *content = path_join(folder, CONTENT);
    AUTO_FREE char *earlier = path_join(folder, EARLIER);
    AUTO_TREE struct tree store = {0};
    const bool prepared = prepare_store(&store, folder, record, put_back);

    if ((!prepared || move(keeper->tree, path, &store, content) < 0) &&
        rename_in_place(keeper->tree, folder, record) < 0) {
        const int cause = errno;
        stored_remove(folder);
        errno = cause;
        return -1;
    }
    const char *kept_at = json_text(record, "kept_at");
    if (sync_move(keeper->tree, path, kept_at ? keeper->tree : &store,
                  kept_at ? kept_at : content) < 0)
        add_to_reason(record, "syncing it to the disk failed: %s", strerror(errno));
    if (!put_back || (prepared ? move_into_workspace(&store, earlier, keeper->tree, path)
                               : item_write(put_back, keeper->tree)) == 0)
        return 0;
    add_to_reason(record, "writing the earlier version failed: %s", strerror(errno));
    return 1;
}

bool aside_take(const struct keeper *keeper, const char *path, const struct item *put_back,
                enum aside_cause cause, const char *reason)
{
    const struct digest id = unused_id(keeper->state);
    AUTO_FREE char *mark = mark_of(keeper->state, id.hex);
    AUTO_CLOSE int lock = lock_mark(mark);
    AUTO_JSON cJSON *record = describe(keeper, path, cause, reason);

    json_set_text(record, "id", id.hex);
    const int result = take(keeper, record, put_back && put_back->whole ? put_back : NULL);
    if (result >= 0) {
        keeper->on_record(keeper->context, record);
    } else {
        AUTO_FREE char *trouble =
            xasprintf("%s, and moving it failed: %s", reason, strerror(errno));
        if (tree_has(keeper->tree, path))
            aside_give_up(keeper, path, trouble);
    }
    if (result <= 0)
        unlink(mark);
    return result >= 0;
}

/* Opens the tree in which the kept thing lies, and returns its path. */
static char *find_content(const char *state, const cJSON *record, struct tree *tree,
                          struct error *error)
{
    const char *kept_at = json_text(record, "kept_at");
    AUTO_FREE char *folder = folder_of(state, json_text_or(record, "id", ""));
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

static int open_workspace(const cJSON *record, struct tree *tree, struct error *error)
{
    tree->unlocks = true;
    if (tree_add_root(tree, json_text_or(record, "work_tree", ""), error) < 0)
        return -1;
    return tree_add_root(tree, json_text(record, "root"), error);
}

static int take_back(struct keeper keeper, const cJSON *record, struct error *error)
{
    AUTO_TREE struct tree store = {0}, tree = {0};
    AUTO_FREE char *content = find_content(keeper.state, record, &store, error);
    AUTO_FREE char *folder = folder_of(keeper.state, json_text_or(record, "id", ""));
    const char *path = json_text_or(record, "path", "");

    if (!content || open_workspace(record, &tree, error) < 0)
        return -1;
    keeper.tree = &tree;
    if (tree_has(&tree, path) &&
        !aside_take(&keeper, path, NULL, ASIDE_REPLACED, "was replaced by `restore`"))
        return error_set(error, "cannot move %s out of the way; move it yourself", path);
    if (move_into_workspace(&store, content, &tree, path) < 0)
        return error_errno(error, "cannot move %s to %s", content, path);
    stored_remove(folder);
    return 0;
}

int aside_restore(struct keeper keeper, const cJSON *record, struct error *error)
{
    AUTO_FREE char *mark = mark_of(keeper.state, json_text_or(record, "id", ""));
    AUTO_CLOSE int lock = lock_mark(mark);
    const int result = take_back(keeper, record, error);

    unlink(mark);
    return result;
}

int aside_drop(const char *state, const char *id, struct error *error)
{
    AUTO_FREE char *folder = folder_of(state, id);
    AUTO_JSON cJSON *record = aside_record(state, id, error);
    AUTO_TREE struct tree tree = {0};
    AUTO_FREE char *kept_at =
        json_text(record, "kept_at") ? find_content(state, record, &tree, error) : NULL;

    if (kept_at) {
        AUTO_FREE char *above = path_parent(kept_at);
        AUTO_CLOSE int parent = tree_make_folder(&tree, above);
        if (parent < 0 || file_remove_tree(parent, path_name(kept_at)) < 0)
            return error_errno(error, "cannot remove %s", kept_at);
    }
    return stored_remove(folder) < 0 ? error_errno(error, "cannot remove %s", folder) : 0;
}

/* Returns false if the earlier version is still to be put back. */
static bool put_earlier_back(const char *folder, const cJSON *record)
{
    AUTO_FREE char *earlier = path_join(folder, EARLIER);
    AUTO_TREE struct tree store = {0}, tree = {0};
    const char *path = json_text_or(record, "path", "");
    struct error ignored;

    if (tree_add_root(&store, folder, &ignored) < 0 || open_workspace(record, &tree, &ignored) < 0)
        return false;
    return !tree_has(&store, earlier) || tree_has(&tree, path) ||
           move_into_workspace(&store, earlier, &tree, path) == 0;
}

/* Returns whether its mark may go. */
static bool settle(const char *state, const char *id)
{
    AUTO_FREE char *folder = folder_of(state, id);
    AUTO_TREE struct tree store = {0};
    struct error error;
    AUTO_JSON cJSON *record = aside_record(state, id, &error);
    AUTO_FREE char *content = record ? find_content(state, record, &store, &error) : NULL;

    /* It had not left the workspace yet, or was back there already. */
    if (!content)
        return error.code == ENOENT && (!file_exists(folder) || stored_remove(folder) == 0);
    AUTO_FREE char *name = aside_name(record);
    say("moving %s was cut short; it is set aside (claude-sandbox restore --show %s)", name, id);
    return put_earlier_back(folder, record);
}

bool aside_settle(const char *state)
{
    AUTO_STRV struct strv ids = {0};

    stored_list(state, MOVING_FOLDER, &ids);
    STRV_FOREACH(id, &ids) {
        AUTO_FREE char *mark = mark_of(state, id);
        AUTO_CLOSE int lock = open(mark, O_RDONLY | O_CLOEXEC);

        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 && settle(state, id))
            unlink(mark);
    }
    return ids.count > 0;
}
