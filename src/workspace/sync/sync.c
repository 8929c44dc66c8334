#include "workspace/sync/sync.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/thread.h"
#include "workspace/git/replay.h"
#include "workspace/history/summary.h"
#include "workspace/sync/archive_log.h"
#include "workspace/sync/deletions.h"
#include "workspace/sync/overlay.h"
#include "workspace/sync/propagate.h"
#include "workspace/sync/scan.h"

enum {
    HOLDS_LOGGED_MAX = 1000, /* the summary counts them all */
    FIRST_PROGRESS_MS = 1000,
    ROUNDS_MAX = 4, /* of a pass that nothing follows, for what changes under it */
};

static bool is_tracked(void *context, const char *path)
{
    const struct sync *sync = context;

    return sync->repositories && repositories_track(sync->repositories, path);
}

static bool find_synced(void *context, const char *path, struct stamp *user, struct stamp *sandbox)
{
    struct sync *sync = context;
    const struct node *node = archive_find(&sync->archive, path, false);

    if (!node || (node->flags & NODE_DIVERGED) || !node->base[SIDE_SANDBOX].mode)
        return false;
    *user = node->base[SIDE_USER];
    *sandbox = node->base[SIDE_SANDBOX];
    return true;
}

static void report(void *context, cJSON *event)
{
    const struct sync *sync = context;

    sync->options.sink.emit(sync->options.sink.context, event);
}

static void on_hold(void *context, const struct change *change)
{
    struct sync *sync = context;

    if (change->hold != HOLD_CLONE && sync->holds_logged++ < HOLDS_LOGGED_MAX)
        report(sync, history_hold_event(change));
}

static int open_rules(struct sync *sync, struct error *error)
{
    const struct sync_options *options = &sync->options;

    sync->policy = policy_new(&(struct policy_options){options->config, &sync->sides[SIDE_USER],
                                                       options->own_paths, is_tracked, sync},
                              error);
    if (!sync->policy)
        return -1;
    sync->history = history_open(
        &(struct history_options){
            .state = options->project->state,
            .id = options->session,
            .root = options->project->work_tree,
            .name = options->name,
            .copy = options->folder,
            .clone = options->clone,
            .on_hold = on_hold,
            .context = sync,
        },
        error);
    return sync->history ? 0 : -1;
}

int sync_open(struct sync *sync, const struct sync_options *options, struct error *error)
{
    AUTO_FREE char *tree = path_join(options->folder, "tree");
    AUTO_FREE char *archive = path_join(options->folder, ARCHIVE_FILE);

    sync->options = *options;
    sync->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    sync->git_folder = path_join(options->folder, "git");
    sync->progress_ms = clock_ms() + FIRST_PROGRESS_MS;
    archive_init(&sync->archive);
    if (replica_open(&sync->sides[SIDE_USER], options->project->work_tree, options->owner, error) <
            0 ||
        replica_open(&sync->sides[SIDE_SANDBOX], tree, options->owner, error) < 0 ||
        archive_open(&sync->archive, archive, error) < 0 || open_rules(sync, error) < 0)
        return -1;
    sync->sides[SIDE_SANDBOX].is_ours = true;
    sync->archive.on_remove = scan_unwatch;
    sync->watch = options->live ? watch_new() : NULL;
    sync->repositories = repositories_new(&(struct repositories_options){
        .project = options->project,
        .session = options->session,
        .folder = sync->git_folder,
        .user = &sync->sides[SIDE_USER],
        .sandbox = &sync->sides[SIDE_SANDBOX],
        .policy = sync->policy,
        .history = sync->history,
        .watch = sync->watch,
        .clone = options->clone,
        .mirrored = options->mirrored,
        .hide = &options->config->workspace.hide,
        .find_synced = find_synced,
        .context = sync,
    });
    return 0;
}

static void *close_last(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
}

/* The last close of an inotify descriptor sleeps for 10 to 20 ms, which nobody need wait for. */
static void free_watch(struct watch *watch)
{
    const int last = watch ? fcntl(watch_fd(watch), F_DUPFD_CLOEXEC, 0) : -1;
    pthread_t closer;

    watch_free(watch);
    if (last < 0)
        return;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the thread may outlive anything that it is lent */
    if (thread_start(&closer, close_last, (void *)(intptr_t)last) == 0)
        pthread_detach(closer);
    else
        close(last);
}

void sync_close(struct sync *sync)
{
    repositories_free(sync->repositories);
    policy_free(sync->policy);
    free_watch(sync->watch);
    history_close(sync->history);
    archive_free(&sync->archive);
    deletions_free(&sync->deletions);
    overlay_unpin(sync);
    for (int side = 0; side < SIDE_COUNT; side++)
        replica_close(&sync->sides[side]);
    strv_free(&sync->secrets);
    strv_free(&sync->overlays);
    strv_free(&sync->masks);
    strv_free(&sync->large_files);
    strv_free(&sync->weighed);
    strv_free(&sync->shadows);
    strv_free(&sync->unshadowed);
    strv_free(&sync->unreadable);
    alloc_free(sync->git_folder);
    *sync = (struct sync){0};
}

void sync_survey(struct sync *sync, enum sync_phase phase)
{
    sync->phase = phase;
    sync->surveying = true;
    scan_everything(sync);
    sync->surveying = false;
}

void sync_revisit(struct sync *sync, const char *path)
{
    struct node *node = archive_find(&sync->archive, path, true);

    if (node)
        node_mark(node, NODE_DIRTY);
}

void sync_include(struct sync *sync, const char *path)
{
    policy_include(sync->policy, path);
    if (archive_find(&sync->archive, path, false))
        sync_revisit(sync, path);
}

void sync_discard(struct sync *sync, const char *path)
{
    struct node *node = archive_find(&sync->archive, path, false);

    if (node && node->hold)
        node->flags |= NODE_DISCARDED;
}

static bool is_dirty(const struct sync *sync)
{
    return sync->archive.root->flags & (NODE_DIRTY | NODE_DIRTY_BELOW);
}

/* What git knows decides what is left out, and what is the agent's own doing. */
static void reconsider(struct sync *sync, const struct git_progress *progress)
{
    struct node *root = sync->archive.root;

    if (!progress->tracking_changed && !progress->vouching_changed)
        return;
    for (struct node *node = root; (node = node_next(node, root));) {
        if (progress->tracking_changed && node->sharing != SHARING_SYNCED)
            node_mark(node, NODE_DIRTY);
        if (!node->hold || node->hold == HOLD_CLONE || node->hold == HOLD_CONFLICT)
            continue;
        if (node->flags & NODE_DELETED)
            deletions_reopen(sync);
        else
            node_mark(node, NODE_PENDING);
    }
    sync_schedule(sync, 0);
}

static void pass_over_files(struct sync *sync)
{
    scan_dirty(sync);
    if (!sync->too_large || sync->phase != SYNC_LAUNCH)
        propagate_pending(sync);
    if (sync->too_large)
        error_set(&sync->failure,
                  "the workspace has over %d files and folders; have git ignore some, or name them "
                  "in workspace.shadow",
                  ARCHIVE_NODES_MAX);
}

static void pass_over_git(struct sync *sync, enum pass pass)
{
    struct git_progress progress = {0};
    struct error failure;

    if (repositories_sync(sync->repositories, pass, &progress, &failure) < 0)
        sync->failure = failure;
    if (progress.again_ms)
        sync_schedule(sync, progress.again_ms - clock_ms());
    if (pass != PASS_LAUNCH)
        reconsider(sync, &progress);
}

static void settle_files(struct sync *sync)
{
    for (int round = 0; round == 0 || (round < ROUNDS_MAX && is_dirty(sync)); round++) {
        *sync->failure.text = '\0';
        pass_over_files(sync);
    }
}

static int outcome(struct sync *sync, struct error *error)
{
    if (archive_checkpoint(&sync->archive) < 0 && !*sync->failure.text)
        error_errno(&sync->failure, "cannot write %s", sync->archive.path);
    if (!*sync->failure.text)
        return 0;
    *error = sync->failure;
    return -1;
}

int sync_launch(struct sync *sync, struct error *error)
{
    settle_files(sync);
    if (!*sync->failure.text)
        pass_over_git(sync, PASS_LAUNCH);
    return outcome(sync, error);
}

int sync_go_live(struct sync *sync, struct error *error)
{
    scan_watch_sandbox(sync);
    sync->phase = SYNC_LIVE;
    return outcome(sync, error);
}

bool sync_has_news(const struct sync *sync)
{
    return is_dirty(sync) || sync->overflowed || repositories_have_news(sync->repositories);
}

static bool begin_pass(struct sync *sync, bool sweep)
{
    sync->passes++;
    strv_free(&sync->weighed);
    sync_listen(sync);
    sweep |= sync->overflowed;
    if (sweep)
        node_mark(sync->archive.root, NODE_DIRTY);
    sync->overflowed = sync->too_large = false;
    sync->due_ms = 0;
    *sync->failure.text = '\0';
    return sweep;
}

void sync_step(struct sync *sync, bool sweep)
{
    sweep = begin_pass(sync, sweep);
    pass_over_files(sync);
    pass_over_git(sync, sweep ? PASS_SWEEP : PASS_LIVE);
}

/* `git init` in a folder without git. The host makes its own, so only the commits come out. */
static void adopt_new_repository(struct sync *sync)
{
    struct node *root = sync->archive.root;
    struct node *dot_git = archive_child(&sync->archive, root, ".git", false);
    struct stamp users;
    struct error ignored;

    if (!dot_git || dot_git->hold != HOLD_REPOSITORY || sync->options.clone ||
        replica_stat(&sync->sides[SIDE_USER], ".git", &users) < 0 || users.mode ||
        replay_adopt(&sync->sides[SIDE_USER], &sync->sides[SIDE_SANDBOX], "", &ignored) < 0)
        return;
    node_mark(root, NODE_DIRTY);
    scan_dirty(sync);
}

static void revisit_unwatched(struct sync *sync)
{
    struct node *root = sync->archive.root;

    /* Before Linux 6.5, a write through an overlay is no news in its upper layer. */
    for (struct node *node = root; (node = node_next(node, root));) {
        if ((node->flags & NODE_OVERLAY) ||
            (node->sharing == SHARING_SHADOWED && (node->flags & NODE_DIVERGED)))
            node_mark(node, NODE_DIRTY);
    }
}

int sync_finish(struct sync *sync, bool sweep, cJSON *summary, struct error *error)
{
    struct error failure;

    sync->phase = SYNC_FINAL;
    begin_pass(sync, sweep);
    revisit_unwatched(sync);
    settle_files(sync);
    adopt_new_repository(sync);
    pass_over_git(sync, PASS_FINAL);
    if (sync->due_ms && !*sync->failure.text)
        settle_files(sync);
    if (is_dirty(sync) && !*sync->failure.text)
        error_set(&sync->failure, "files kept changing while they were brought back");
    if (repositories_conclude(sync->repositories, summary, &failure) < 0)
        sync->failure = failure;
    /* On another machine no overlay would show it again. */
    if (!*sync->failure.text && !sync->options.clone && !sync->options.mirrored)
        overlay_evict(sync);
    history_summarize(sync->history, summary);
    return outcome(sync, error);
}
