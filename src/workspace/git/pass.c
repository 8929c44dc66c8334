#include "workspace/git/pass.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/git/files.h"
#include "workspace/git/objects.h"
#include "workspace/git/parts.h"
#include "workspace/git/twin.h"

enum {
    /* Our own writes change the signatures, and one change can clear the way for another. */
    ROUNDS_MAX = 4,
    BUSY_MS = 50,
    RETRY_MS = 5000,
};

static const char *const no_files[] = {NULL};
static const char *const own_settings[] = {"config.worktree", "info", NULL};
static const char *const shared_settings[] = {"config", "config.lock", "hooks",
                                              "info",   "shallow",     NULL};
static const char *const own_refs[] = {"HEAD", "HEAD.lock", "reftable", NULL};
static const char *const shared_refs[] = {
    "logs/refs/stash", "packed-refs", "packed-refs.lock", "refs", "reftable", NULL};
static const char *const index_files[] = {"index", "index.lock", NULL};

static const struct {
    const char *name;
    const char *const *own;    /* its files in a worktree's own git folder... */
    const char *const *shared; /* ...and in the common one */
    int (*sync)(struct git_pair *pair);
} parts[PART_COUNT] = {
    [PART_SETTINGS] = {"settings", own_settings, shared_settings, settings_sync},
    [PART_REFS] = {"refs", own_refs, shared_refs, branches_sync},
    [PART_INDEX] = {"index", index_files, no_files, staging_sync},
    [PART_OPERATION] = {"rebase", operation_files, no_files, operation_sync},
};

/* Both sides at one time. */
struct look {
    uint64_t user[PART_COUNT];
    uint64_t twin[PART_COUNT];
    bool busy;
};

/* Following a submodule's pointer takes a git process, so the base remembers where it led. */
bool pass_locate(struct git_pair *pair)
{
    const struct project *project = pair->options->project;
    struct git_host *host = &pair->host;
    AUTO_FREE char *dot_git = path_join(host->folder, ".git");
    struct stamp stamp;

    if (replica_stat(pair->options->user, dot_git, &stamp) < 0 || !stamp.mode)
        return false;
    const uint64_t pointer = git_files_hash_stamp(&stamp) + text_hash(host->work_tree);
    if (S_ISREG(stamp.mode) && !*host->folder && project->git_dir) {
        alloc_replace(&host->git_dir, project->git_dir);
        alloc_replace(&host->common_dir, project->git_common_dir);
    } else if (S_ISREG(stamp.mode) && pointer == pair_number(pair, "pointer")) {
        alloc_replace(&host->git_dir, pair_note(pair, "git dir"));
        alloc_replace(&host->common_dir, pair_note(pair, "common dir"));
    } else if (git_host_locate(host) < 0) {
        return false;
    }
    pair->pointer = S_ISREG(stamp.mode) ? pointer : 0;
    return host->git_dir && host->common_dir;
}

bool pass_prepare(struct git_pair *pair)
{
    const struct git_listing watcher = {.watch = pair->options->watch, .news = &pair->news};
    AUTO_FREE char *dot_git = path_join(pair->host.folder, ".git");

    if (pair->ready)
        return true;
    /* The user's `git init` may be half done. */
    git_files_watch(&watcher, pair->options->user, dot_git);
    if (!pass_locate(pair))
        return false;
    AUTO_FREE char *head = path_join(pair->host.git_dir, "HEAD");
    AUTO_FREE char *objects = path_join(pair->host.common_dir, "objects");
    pair->ready = file_exists(head) && file_is_folder(objects) && settings_load(pair) == 0;
    return pair->ready;
}

static bool is_live(const struct git_pair *pair)
{
    return pair->pass == PASS_LIVE || pair->pass == PASS_SWEEP;
}

static int sign(struct git_pair *pair, enum git_part part, bool inside, struct look *look)
{
    struct git_listing listing = {.watch = pair->options->watch, .news = &pair->news};
    const bool failed =
        git_files_list(&listing, inside ? &pair->twin : &pair->own, parts[part].own) < 0 ||
        git_files_list(&listing, inside ? &pair->twin : &pair->common, parts[part].shared) < 0;
    AUTO_GIT_TABLE struct git_table files = listing.files;

    if (failed && inside)
        return pair_fail_twin(pair, parts[part].name, errno);
    if (failed && errno == EFBIG && part == PART_REFS)
        return error_set(&pair->host.error,
                         "%s has too many loose refs; run `git pack-refs --all`, or "
                         "`claude-sandbox undo` if a session made them",
                         pair->common.path);
    if (failed)
        return error_errno(&pair->host.error, "cannot read %s", pair->common.path);
    /* With nothing running inside, a lock there is one that a kill has left. */
    for (size_t i = files.count; inside && !is_live(pair) && i-- > 0;) {
        if (text_ends(files.rows[i].name, ".lock") &&
            replica_remove(&pair->twin, files.rows[i].name) == 0)
            git_table_set(&files, files.rows[i].name, NULL);
    }
    look->busy |= listing.busy && (!inside || is_live(pair));
    (inside ? look->twin : look->user)[part] = git_files_signature(&files) + 1;
    return 0;
}

static int look_at_both(struct git_pair *pair, struct look *look)
{
    const struct strv *hide = pair->options->hide;

    *look = (struct look){0};
    for (enum git_part part = 0; part < PART_COUNT; part++) {
        if (sign(pair, part, false, look) < 0 || sign(pair, part, true, look) < 0)
            return -1;
    }
    look->user[PART_SETTINGS] += settings_signature(pair);
    for (size_t i = 0; hide && i < hide->count; i++)
        look->user[PART_INDEX] = look->user[PART_INDEX] * 31 + text_hash(hide->items[i]);
    return 0;
}

static void recall_signatures(struct git_pair *pair)
{
    for (enum git_part part = 0; part < PART_COUNT; part++) {
        AUTO_FREE char *inside = xasprintf("%s inside", parts[part].name);

        pair->parts[part].user = pair_number(pair, parts[part].name);
        pair->parts[part].twin = pair_number(pair, inside);
    }
}

/* The signatures are those from before the sync, so that a change during it is not missed. */
static int sync_part(struct git_pair *pair, enum git_part part, const struct look *look)
{
    struct git_part_state *state = &pair->parts[part];
    AUTO_FREE char *inside = xasprintf("%s inside", parts[part].name);

    if (state->twin != look->twin[part])
        state->twin_changed_ms = clock_ms();
    state->open = false;
    /* The links must be newer than what this part reads, or an object would seem to be missing. */
    pair_forget_objects(pair);
    const int result = parts[part].sync(pair);
    if (result == 0)
        pair_release_others(pair, part);
    git_table_merge(&pair->base[BASE_HOLDS + part], &pair->holds);
    git_table_free(&pair->holds);
    state->open |= result < 0;
    state->user = look->user[part];
    state->twin = look->twin[part];
    pair_set_number(pair, parts[part].name, state->open ? 0 : state->user);
    pair_set_number(pair, inside, state->twin);
    return result;
}

/* Returns 1 if there was something to do. One part that fails does not keep the others waiting. */
static int run_round(struct git_pair *pair, const struct look *look)
{
    bool recheck = pair->recheck || pair->parts[PART_REFS].twin != look->twin[PART_REFS];
    struct error cause;
    int result = 0;

    pair->recheck = false;
    for (enum git_part part = 0; part < PART_COUNT; part++)
        recheck |= pair->parts[part].user != look->user[part];
    if (pair->parts[PART_INDEX].user != look->user[PART_INDEX])
        pair_forget_index(pair);
    for (enum git_part part = 0; part < PART_COUNT; part++) {
        const struct git_part_state *state = &pair->parts[part];

        if (state->user == look->user[part] && state->twin == look->twin[part] &&
            !(state->open && recheck))
            continue;
        pair->progress->vouching_changed |=
            state->user != look->user[part] || state->twin != look->twin[part];
        if (sync_part(pair, part, look) < 0 && result >= 0) {
            cause = pair->host.error;
            result = -1;
        }
        result = result < 0 ? -1 : 1;
    }
    if (result < 0)
        pair->host.error = cause;
    return result;
}

static int run_rounds(struct git_pair *pair)
{
    const struct git_listing watcher = {.watch = pair->options->watch, .news = &pair->news};
    int result = 1;

    git_files_watch(&watcher, &pair->own, "");
    git_files_watch(&watcher, &pair->common, "");
    git_files_watch(&watcher, &pair->twin, "");
    if (!pair->parts[PART_REFS].twin)
        recall_signatures(pair);
    for (int round = 0; result > 0 && round < ROUNDS_MAX; round++) {
        struct look look;

        /* The user's lock counts as busy for two seconds at most, unless it is renewed. */
        for (int waits = 0; (result = look_at_both(pair, &look)) == 0 && look.busy &&
                            pair->pass == PASS_FINAL && waits < RETRY_MS / BUSY_MS;
             waits++)
            poll(NULL, 0, BUSY_MS);
        if (result == 0 && look.busy && is_live(pair)) {
            pair_come_again(pair, clock_ms() + BUSY_MS);
            break;
        }
        pair_forget(pair);
        result = result < 0 ? -1 : run_round(pair, &look);
    }
    if (result >= 0 && pair->pruned)
        twin_repair(pair);
    return result < 0 ? -1 : 0;
}

static int run_on_twin(struct git_pair *pair, bool remake)
{
    if (remake && twin_make(pair) < 0)
        return -1;
    pair->is_new |= !*pair->saved.hex && pair->pass == PASS_LAUNCH;
    if (twin_prepare(pair) < 0)
        return -1;
    /* No ref of the user's ever flows into a clone, so it cannot mend them one by one. */
    if (pair->options->clone && twin_has_lost_head(pair)) {
        say("`git gc` has removed commits that this clone was built on; its files are kept, as "
            "changes to your HEAD");
        if (twin_make(pair) < 0 || twin_prepare(pair) < 0)
            return -1;
    }
    if (pair->pointer != pair_number(pair, "pointer")) {
        pair_set_number(pair, "pointer", pair->pointer);
        git_table_set(&pair->base[BASE_NOTES], "git dir", pair->host.git_dir);
        git_table_set(&pair->base[BASE_NOTES], "common dir", pair->host.common_dir);
    }
    const int result = run_rounds(pair);
    return pair_save(pair) < 0 ? -1 : result;
}

static int run_opened(struct git_pair *pair)
{
    AUTO_FREE char *dot_git = path_join(pair->host.folder, ".git");
    const bool sound = twin_open(pair);
    struct stamp stamp;

    /* While the sandbox runs, what it has done to its `.git` is its own business. */
    if (!sound && pair->pass != PASS_LAUNCH &&
        (*pair->saved.hex || pair->pass == PASS_FINAL || pair->options->clone ||
         replica_stat(pair->options->sandbox, dot_git, &stamp) < 0 || stamp.mode))
        return 0;
    pair->twin_is_unreadable = false;
    const int result = run_on_twin(pair, !sound);
    if (!pair->twin_is_unreadable)
        return result;
    return pair->pass == PASS_LAUNCH ? run_on_twin(pair, true) : 0;
}

int pass_run(struct git_pair *pair, enum pass pass, struct git_progress *progress)
{
    struct git_host *host = &pair->host;
    const struct file_owner owner = pair->options->user->owner;
    const bool was_ready = pair->ready;

    pair->pass = pass;
    pair->progress = progress;
    pair->recheck |= pass == PASS_FINAL || (pair->again_ms && clock_ms() >= pair->again_ms);
    pair->again_ms = pair->recheck ? 0 : pair->again_ms;
    pair->news = false;
    if (!pass_prepare(pair))
        return 0;
    progress->tracking_changed |= !was_ready;
    AUTO_FREE char *head = path_join(host->git_dir, "HEAD");
    /* A repository that the user is deleting has not lost its branches one by one. */
    const bool failed = file_exists(head) &&
                        (replica_open(&pair->own, host->git_dir, owner, &host->error) < 0 ||
                         replica_open(&pair->common, host->common_dir, owner, &host->error) < 0 ||
                         run_opened(pair) < 0);
    if (failed)
        pair_come_again(pair, clock_ms() + RETRY_MS);
    objects_tidy(pair);
    pair->is_new = pair->pruned = pair->recheck = false;
    replica_close(&pair->own);
    replica_close(&pair->common);
    replica_close(&pair->twin);
    return failed ? -1 : 0;
}
