#include "workspace/history/transition.h"

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/git/replay.h"
#include "workspace/history/ledger.h"
#include "workspace/history/patch.h"
#include "workspace/litter.h"
#include "workspace/rules/policy.h"

/* One file on its way from one version to another. */
struct file_move {
    struct transition *transition;
    const struct history *source;
    const struct replica *folder;
    const struct change *change;
    const struct version *from;
    const struct version *to;
    struct stamp found;
};

static const struct version *origin(const struct transition *transition,
                                    const struct change *change)
{
    return transition->backwards ? &change->after : &change->before;
}

static const struct version *target(const struct transition *transition,
                                    const struct change *change)
{
    return transition->backwards ? &change->before : &change->after;
}

static void leave(struct transition *transition, const struct change *change, const char *why)
{
    AUTO_FREE char *path = selection_path(&change->key);

    transition->left++;
    say("%s %s%s: %s", transition->backwards ? "spared" : "left",
        change->key.kind == CHANGE_STAGED ? "the staged " : "", path, why);
}

static void report_errno(struct transition *transition, const struct change *change)
{
    const int cause = errno;
    AUTO_FREE char *path = selection_path(&change->key);

    if (cause == ENOTEMPTY || cause == EEXIST) {
        leave(transition, change, "the folder is not empty");
    } else if (cause == ESTALE) {
        leave(transition, change, "it changed just now");
    } else if (cause == ENOTDIR) {
        leave(transition, change, "a file or link stands where its folder was");
    } else {
        transition->failed++;
        say("cannot write %s: %s", path, strerror(cause));
    }
}

static bool has_bytes_of(const struct file_move *move, const struct version *version)
{
    if ((move->found.mode ^ version->mode) & S_IFMT)
        return false;
    return !version->mode || S_ISDIR(version->mode) ||
           history_matches(move->source, version, move->folder, move->change->key.name);
}

static bool looks_like(const struct file_move *move, const struct version *version)
{
    const struct version found = history_describe(&move->found);

    return version_alike(&found, version);
}

/* Permissions that the change leaves alone stay as the user has them. */
static mode_t mode_to_put(const struct file_move *move)
{
    const bool same_type = !((move->found.mode ^ move->to->mode) & S_IFMT);

    return same_type && move->from->mode == move->to->mode ? move->found.mode : move->to->mode;
}

/* They come into being with the file, so `undo` must take them away with it. */
static void journal_missing_folders(const struct file_move *move)
{
    const char *path = move->change->key.name;

    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        struct change made = {move->change->key, .after.mode = S_IFDIR | 0755,
                              .ignored = move->change->ignored};
        struct stamp stamp;

        if (replica_stat(move->folder, folder, &stamp) < 0 || (stamp.mode && !S_ISDIR(stamp.mode)))
            return;
        made.key.name = folder;
        if (!stamp.mode)
            history_add(move->transition->journal, &made);
    }
}

static bool put(const struct file_move *move, const struct content *content, struct version after)
{
    struct transition *transition = move->transition;
    struct change made = {move->change->key, .after = after, .ignored = move->change->ignored};

    if (content->mode && !move->found.mode)
        journal_missing_folders(move);
    if (history_put(transition->journal, move->folder, &made, content, &move->found, NULL) < 0) {
        report_errno(transition, move->change);
        return false;
    }
    transition->done++;
    return true;
}

static bool put_target(const struct file_move *move)
{
    struct transition *transition = move->transition;
    AUTO_BUF struct buf link = {0};
    struct version after = *move->to;
    struct content content;

    if (history_content(move->source, move->to, &content, &link) < 0) {
        leave(transition, move->change,
              transition->backwards ? "its earlier version is not kept"
                                    : "the held version is gone; the session may have a newer one");
        return false;
    }
    AUTO_CLOSE int fd = content.fd;
    content.mode = mode_to_put(move);
    history_import(transition->journal, move->source, &after);
    return put(move, &content, after);
}

/* Returns false if there is no clean merge. */
static bool merge(const struct file_move *move)
{
    const struct buf empty = {.max = PATCH_FILE_MAX + 1};
    __attribute__((cleanup(patch_free))) struct patch patch = {.before = empty, .after = empty};
    AUTO_BUF struct buf ours = empty, merged = {0};
    const char *name = move->change->key.name;
    struct version after;

    if (move->change->key.kind != CHANGE_FILE || !S_ISREG(move->found.mode) ||
        !S_ISREG(move->from->mode) || !S_ISREG(move->to->mode) ||
        history_read(move->source, move->from, &patch.before) < 0 ||
        history_read(move->source, move->to, &patch.after) < 0 ||
        replica_read(move->folder, name, &ours, NULL) < 0 ||
        !patch_merge(move->source, &patch, &ours, &merged))
        return false;
    const struct content content = {
        .mode = mode_to_put(move), .bytes = buf_text(&merged), .length = merged.length, .fd = -1};
    if (content.mode == move->found.mode && merged.length == ours.length &&
        memcmp(content.bytes, buf_text(&ours), ours.length) == 0)
        history_release(move->transition->journal, &move->change->key);
    else if (history_store(move->transition->journal, &merged, content.mode, &after) < 0)
        report_errno(move->transition, move->change);
    else if (put(move, &content, after))
        say("merged %s with what you changed in it", name);
    return true;
}

static void replace_users(const struct file_move *move)
{
    const char *name = move->change->key.name;

    if (put_target(move) && move->found.mode)
        say("replaced your version of %s, which is kept: `claude-sandbox undo %s -- PATH` brings "
            "it back",
            name, move->transition->selection->head->options.id);
}

static void move_file(struct file_move *move)
{
    struct transition *transition = move->transition;
    const struct change *change = move->change;
    const bool insists = !transition->backwards &&
                         (change->hold == HOLD_CONFLICT || transition->selection->paths.count > 0);

    if (replica_stat(move->folder, change->key.name, &move->found) < 0) {
        report_errno(transition, change);
        return;
    }
    const bool has_target = has_bytes_of(move, move->to);
    const bool is_unchanged = looks_like(move, move->from) || has_bytes_of(move, move->from);

    if (has_target && (!is_unchanged || looks_like(move, move->to)))
        history_release(transition->journal, &change->key);
    else if (is_unchanged && change->hold != HOLD_CONFLICT)
        put_target(move);
    else if (!is_unchanged && merge(move))
        return;
    else if (insists)
        replace_users(move);
    else
        leave(transition, change,
              transition->backwards ? "you have changed it since"
                                    : "you have changed it since; name it to replace your version");
}

/*
 * The sandbox chose the name. The replica keeps every write beneath the folder and follows no link;
 * but a `.git` is beneath it too, and its hooks and settings never come back, even on request.
 */
static bool is_safe_name(const char *name)
{
    AUTO_STRV struct strv steps = {0};

    strv_split(&steps, name, "/");
    STRV_FOREACH(step, &steps) {
        if (text_in(step, WORDS(".", "..")) || policy_is_dot_git(step))
            return false;
    }
    return steps.count > 0 && *name != '/';
}

static void adopt(struct transition *transition, const struct change *change)
{
    const struct selection *selection = transition->selection;
    const size_t length = (size_t)(path_name(change->key.name) - change->key.name);
    AUTO_FREE char *folder = xstrndup(change->key.name, length ? length - 1 : 0);
    const char *copy = selection->head->options.copy;
    AUTO_FREE char *tree = copy ? path_join(copy, "tree") : NULL;
    AUTO_REPLICA struct replica sandbox = {0};
    struct error error;

    if (!tree || (*folder && !is_safe_name(folder))) {
        leave(transition, change, "no repository can be made there");
    } else if (replica_open(&sandbox, tree, selection->user.owner, &error) < 0 ||
               replay_adopt(&selection->user, &sandbox, folder, &error) < 0) {
        leave(transition, change, error.text);
    } else {
        history_release(transition->journal, &change->key);
        transition->adopted = true;
        transition->done++;
    }
}

static void move_change(struct transition *transition, const struct change *change)
{
    const struct selection *selection = transition->selection;
    const bool is_state = change->key.kind == CHANGE_STATE;
    AUTO_FREE char *git_folder =
        is_state ? replay_git_folder(&selection->user, change->key.repository) : NULL;
    AUTO_REPLICA struct replica git = {0};
    struct error error;

    if (change->hold == HOLD_REPOSITORY && change->after.mode &&
        text_equal(path_name(change->key.name), ".git"))
        adopt(transition, change);
    else if (!is_safe_name(change->key.name))
        leave(transition, change, "it is no name of a file in the work tree");
    else if (is_state &&
             (!git_folder || replica_open(&git, git_folder, selection->user.owner, &error) < 0))
        leave(transition, change, "its repository is gone");
    else
        move_file(&(struct file_move){
            transition, selection->history, is_state ? &git : &selection->user, change,
            origin(transition, change), .to = target(transition, change)});
}

/* Whether this is the change with which the transition of a key begins. */
static bool is_first(const struct transition *transition, size_t index)
{
    const struct change *change = &transition->selection->changes[index];

    return transition->backwards
               ? !change->hold && !selection_has_later(transition->selection, index)
               : change->hold != HOLD_NONE;
}

static void move_key(struct transition *transition, size_t index, bool deletes)
{
    const struct selection *selection = transition->selection;
    const struct change *change = &selection->changes[index];
    const size_t trouble = transition->left + transition->failed;

    if ((change->key.kind != CHANGE_FILE && change->key.kind != CHANGE_STATE) ||
        !is_first(transition, index) || deletes != !target(transition, change)->mode)
        return;
    do
        move_change(transition, &selection->changes[index]);
    while (index > 0 && selection_has_later(selection, --index) &&
           trouble == transition->left + transition->failed);
}

static void move_refs(struct transition *transition)
{
    const struct selection *selection = transition->selection;
    AUTO_FREE struct replay_step *steps = xcalloc(selection->count + 1, sizeof *steps);
    AUTO_FREE char *reason =
        xasprintf("claude-sandbox %s %s", transition->backwards ? "undo" : "apply",
                  selection->head->options.id);
    const struct replay replay = {&selection->user, selection->history, transition->journal,
                                  reason};
    struct error error;
    size_t count = 0;

    for (size_t i = 0; i < selection->count; i++) {
        const struct change *change = &selection->changes[i];

        if ((change->key.kind == CHANGE_REF || change->key.kind == CHANGE_STAGED) &&
            is_first(transition, i))
            steps[count++] = (struct replay_step){change->key, origin(transition, change)->value,
                                                  .to = target(transition, change)->value};
    }
    if (count > 0 && replay_run(&replay, steps, count, &error) < 0) {
        transition->failed++;
        say("%s", error.text);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        transition->done += steps[i].result == REPLAY_DONE;
        if (steps[i].result == REPLAY_SPARED)
            leave(transition, &(struct change){.key = steps[i].key}, "you have changed it since");
        else
            history_release(transition->journal, &steps[i].key);
    }
}

/* An earlier attempt at these changes may have been killed. */
static void sweep_folders(const struct selection *selection)
{
    AUTO_STRV struct strv folders = {0};

    for (size_t i = 0; i < selection->count; i++) {
        const struct change_key *key = &selection->changes[i].key;

        if (key->kind == CHANGE_FILE && is_safe_name(key->name))
            strv_add_owned(&folders,
                           xstrndup(key->name, (size_t)(path_name(key->name) - key->name)));
    }
    strv_sort(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        if (i == 0 || !text_equal(folders.items[i - 1], folders.items[i]))
            litter_sweep(&selection->user, folders.items[i]);
    }
}

void transition_run(struct transition *transition)
{
    const size_t count = transition->selection->count;

    sweep_folders(transition->selection);
    /* A folder's name sorts before those in it: it is emptied last, and made first. */
    for (size_t i = count; i-- > 0;)
        move_key(transition, i, true);
    for (size_t i = 0; i < count; i++)
        move_key(transition, i, false);
    move_refs(transition);
}
