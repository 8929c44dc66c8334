#include "sandbox/workspace/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "sandbox/workspace/guard.h"
#include "sandbox/workspace/survey.h"
#include "workspace/changes.h"
#include "workspace/clone.h"
#include "workspace/git_url.h"
#include "workspace/review.h"
#include "workspace/stored.h"

#define IGNORE_FILE "git-ignore"

enum {
    /* A walk of a large tree would take longer than a command that ends at once. */
    BRIEF_RUN_MS = 500,
    BRIEF_RUN_ENTRIES = 2000,
};

struct workspace {
    struct baseline baseline;
    struct tree tree;
    struct workspace_guard guard;
    char *clone;        /* its work tree, from the moment that it may exist */
    int64_t started_ms; /* 0 until the command may run */
};

int workspace_plan(const struct project *project, const struct config *config, struct spec *spec,
                   struct error *error)
{
    AUTO_BASELINE struct baseline baseline = {.lock = -1};
    AUTO_TREE struct tree tree = {0};
    AUTO_SNAPSHOT struct snapshot hidden = {0};
    struct sweep sweep = {.baseline = &baseline, .tree = &tree};
    const struct workspace_mounts mounts = {project, config, NULL, spec, &tree, &baseline, &hidden};

    if (project->url || config->workspace.clone)
        return error_set(error, "only `run` can make a private clone; clone it yourself, and name "
                                "that folder");
    if (workspace_survey_begin(project, &baseline, &tree, error) < 0)
        return -1;
    const int result = workspace_survey_mounts(&mounts, &sweep, error);
    sweep_free(&sweep);
    return result;
}

/* Removing a folder that another session has mounted over would end that mount. */
static void remove_placeholders(const struct baseline *baseline, const struct tree *tree,
                                const char *state)
{
    AUTO_STRV struct strv sessions = {0};

    stored_list(state, BASELINE_FOLDER, &sessions);
    STRV_FOREACH(other, &sessions) {
        if (!text_equal(other, baseline->session) && baseline_is_live(state, other))
            return;
    }
    STRV_FOREACH(path, &baseline->placeholders) {
        AUTO_FREE char *above = path_parent(path);
        AUTO_CLOSE int parent = tree_open(tree, above, O_PATH | O_DIRECTORY);
        unlinkat(parent, path_name(path), AT_REMOVEDIR);
    }
}

/* A sandbox cannot replace its top folder: another one there is the user's fresh checkout. */
static bool is_same_folder(const struct baseline *baseline, const struct tree *tree)
{
    const struct item *then = snapshot_find(&baseline->metadata, baseline->work_tree);
    AUTO_ITEM struct item now = {0};

    return !then || baseline->clone_source || !item_read(&now, tree, baseline->work_tree, 0) ||
           file_id_equal(then->id, now.id);
}

static void review_crashed(struct workspace_guard *guard, struct baseline *crashed)
{
    AUTO_TREE struct tree tree = {.unlocks = true};
    AUTO_JSON cJSON *summary = cJSON_CreateObject();
    struct keeper keeper = guard->keeper;
    struct sweep sweep = {.baseline = crashed, .tree = &tree, .keeper = &keeper};
    const size_t known = guard->known_ids.count;
    struct error error;

    keeper.tree = &tree;
    keeper.session = crashed->session;
    if (baseline_open_tree(crashed, &tree, &error) == 0 && is_same_folder(crashed, &tree)) {
        review_run(&sweep, CHANGES_ENTRIES_MAX, summary);
        remove_placeholders(crashed, &tree, keeper.state);
    }
    if (guard->known_ids.count > known)
        say("session %s did not end cleanly; from its workspace, this was set aside:",
            crashed->session);
    for (size_t i = known; i < guard->known_ids.count; i++) {
        AUTO_JSON cJSON *record = aside_record(keeper.state, guard->known_ids.items[i], &error);
        AUTO_FREE char *name = aside_name(record);
        say_more("%s (claude-sandbox restore --show %s)", name, guard->known_ids.items[i]);
    }
    sweep_free(&sweep);
    baseline_retire(crashed);
}

static struct digest repository_config_digest(const struct project *project)
{
    AUTO_TREE struct tree tree = {0};
    AUTO_ITEM struct item file = {0};
    AUTO_FREE char *path = path_join(project->root ? project->root : "/", CONFIG_REPOSITORY_FILE);
    struct error ignored;

    tree_add_root(&tree, project->root, &ignored);
    item_read(&file, &tree, path, ITEM_SIZE_MAX);
    return digest_sha256(buf_text(&file.data), file.data.length);
}

/*
 * Another live sandbox can take the tightening out of the repository's config. Any write counts,
 * since it could have undone its edit after we read the file.
 */
static int check_config_against(const struct project *project, const char *other,
                                struct error *error)
{
    AUTO_BASELINE struct baseline elder = {.lock = -1};
    AUTO_TREE struct tree tree = {0};
    AUTO_ITEM struct item now = {0};
    struct error ignored;

    if (!project->root || baseline_load(&elder, project->state, other, &ignored) != 0)
        return 0;
    AUTO_FREE char *path = path_join(project->root, CONFIG_REPOSITORY_FILE);
    const struct item *then = snapshot_find(&elder.settings, path);
    if (!then || (tree_add_root(&tree, project->root, &ignored) == 0 &&
                  item_read(&now, &tree, path, 0) && item_same(then, &now)))
        return 0;
    return error_set(error,
                     "%s changed during session %s, whose sandbox can write it; end that session "
                     "first",
                     CONFIG_REPOSITORY_FILE, other);
}

/* Reviews what crashed sessions left. The settings and git's were read before this, though. */
static int recover(struct session *session, struct error *error)
{
    struct project *project = session->project;
    AUTO_STRV struct strv sessions = {0};

    stored_list(project->state, BASELINE_FOLDER, &sessions);
    STRV_FOREACH(other, &sessions) {
        AUTO_BASELINE struct baseline crashed = {.lock = -1};
        if (baseline_is_live(project->state, other)) {
            if (check_config_against(project, other, error) < 0)
                return -1;
            continue;
        }
        const int loaded = baseline_load(&crashed, project->state, other, error);
        if (loaded < 0 && error->code != ENOENT)
            return -1;
        if (loaded <= 0)
            continue;
        const struct digest before = repository_config_digest(project);
        review_crashed(&session->workspace->guard, &crashed);
        project_read_git(project);
        if (!text_equal(before.hex, repository_config_digest(project).hex))
            return error_set(error, "%s was put back as it had been before the crash; run again",
                             CONFIG_REPOSITORY_FILE);
    }
    return 0;
}

/* What another live session's sandbox has written is not "there at launch" for this one. */
static void inherit(struct baseline *baseline, const char *state)
{
    AUTO_STRV struct strv sessions = {0};
    struct error ignored;

    stored_list(state, BASELINE_FOLDER, &sessions);
    STRV_FOREACH(other, &sessions) {
        AUTO_BASELINE struct baseline elder = {.lock = -1};
        if (!baseline_is_live(state, other) || baseline_load(&elder, state, other, &ignored) != 0 ||
            !text_equal(elder.work_tree, baseline->work_tree))
            continue;
        AUTO_SNAPSHOT struct snapshot own = baseline->settings;
        baseline->settings = elder.settings;
        elder.settings = (struct snapshot){0};
        for (size_t i = 0; i < own.count; i++) {
            if (own.items[i]->changed_at < elder.started_at)
                snapshot_put(&baseline->settings, own.items[i]);
        }
        strv_add_all(&baseline->placeholders, strv_array(&elder.placeholders));
        return;
    }
}

static int enter_clone(struct session *session, struct error *error)
{
    struct workspace *workspace = session->workspace;
    struct project *project = session->project;
    AUTO_FREE char *store = project->url ? clone_store(project->state) : NULL;

    if (!store && !project->git_dir)
        return error_set(error, "--clone needs a git repository, and %s",
                         project->git_refusal ? project->git_refusal : "this folder has none");
    workspace->clone = clone_work_tree(project->state, session->id);
    const struct clone_order order = {
        .work_tree = workspace->clone,
        .source = store ? store : project->root,
        .url = project->url,
        .config = &project->git_config,
        .owner_uid = session->owner_uid,
        .owner_gid = session->owner_gid,
    };
    if (clone_make(&order, error) < 0)
        return -1;

    AUTO_FREE char *work_tree = realpath(workspace->clone, NULL);
    if (!work_tree)
        return error_errno(error, "cannot open %s", workspace->clone);
    AUTO_FREE char *git_dir = path_join(work_tree, ".git");
    workspace->baseline.clone_source = xstrdup(store ? store : project->git_common_dir);
    alloc_replace(&project->work_tree, work_tree);
    alloc_replace(&project->git_dir, git_dir);
    alloc_replace(&project->git_common_dir, git_dir);
    git_config_free(&project->git_config);
    session_note(session, "clone",
                 "private, of the last commit; its commits come back as sandbox/%s", session->id);
    return git_config_load(&project->git_config, git_dir, error);
}

static void note_doubted_remotes(struct session *session)
{
    STRV_FOREACH(url, &session->project->doubted_remotes) {
        AUTO_FREE char *plain = git_url_without_secret(url);
        if (!strv_contains(&session->project->remotes, url) &&
            !strv_contains(&session->config->git.repositories, plain))
            session_note(session, "warning",
                         "a sandbox may have added the remote %s, so it gets no token and no "
                         "push; if it is yours, add it to git.repositories",
                         plain);
    }
}

static void configure_git(struct session *session)
{
    const struct project *project = session->project;

    session_git_config(session, "user.name",
                       project->git_name ? project->git_name : "Claude Sandbox");
    session_git_config(session, "user.email",
                       project->git_email ? project->git_email : "claude@sandbox.invalid");
    session_git_config(session, "safe.directory", "*");
    session_git_config(session, "push.default", "current");
    if (project->git_refusal)
        session_note(session, "git", "not available: %s", project->git_refusal);
    if (session->workspace->clone)
        return;
    /* An upstream would have to be saved in the read-only config. */
    session_git_config(session, "branch.autoSetupMerge", "false");
    /* The host's worktrees look abandoned from inside, and not all may have got a pin. */
    session_git_config(session, "gc.worktreePruneExpire", "never");
    /* Git would prune what only the masked worktrees still need. */
    if (!text_equal(project->git_dir, project->git_common_dir))
        session_git_config(session, "gc.auto", "0");
    STRV_FOREACH(url, &project->remotes) {
        AUTO_FREE char *plain = git_url_without_secret(url);
        if (!text_equal(plain, url))
            session_note(session, "warning",
                         "the sandbox can read the user or token in the URL of %s", plain);
    }
}

/* `git add -A` would fail on a hidden file, and take in all of a shadow. */
static int ignore_masks(struct session *session, struct error *error)
{
    const struct baseline *baseline = &session->workspace->baseline;
    AUTO_BUF struct buf patterns = {0};

    STRV_FOREACH(path, &baseline->masked) {
        const char *relative = path_below(path, baseline->work_tree);
        if (!relative || strchr(relative, '\n'))
            continue;
        buf_add_char(&patterns, '/');
        for (; *relative; relative++)
            buf_printf(&patterns, "%s%c", strchr("*?[\\ ", *relative) ? "\\" : "", *relative);
        buf_add_char(&patterns, '\n');
    }
    if (patterns.length == 0)
        return 0;
    session_git_config(session, "core.excludesFile", INSIDE_SHARED "/" IGNORE_FILE);
    return session_share_file(session, IGNORE_FILE, patterns.data, patterns.length,
                              S_IRUSR | S_IRGRP | S_IROTH, error);
}

static int guard_workspace(struct session *session, struct error *error)
{
    struct workspace *workspace = session->workspace;
    struct baseline *baseline = &workspace->baseline;
    struct sweep *sweep = &workspace->guard.sweep;
    const struct workspace_mounts mounts = {
        session->project, session->config,          session, &session->spec, &workspace->tree,
        baseline,         &workspace->guard.hidden,
    };
    AUTO_CLOSE int turn = baseline_take_turn(session->project->state);

    baseline->session = xstrdup(session->id);
    if (workspace_survey_begin(session->project, baseline, &workspace->tree, error) < 0)
        return -1;
    if (workspace->clone) {
        /* It may be in no commit, and the engine would make it as root. */
        AUTO_CLOSE int workdir = tree_make_folder(&workspace->tree, baseline->workdir);
        if (workdir < 0)
            return error_errno(error, "cannot create %s", baseline->workdir);
    }
    *sweep = (struct sweep){.baseline = baseline, .tree = &workspace->tree};
    sweep->watch = watch_new(&workspace->tree, error);
    if (!sweep->watch || workspace_survey_mounts(&mounts, sweep, error) < 0 ||
        workspace_survey_settings(session->config, sweep, error) < 0 ||
        ignore_masks(session, error) < 0)
        return -1;
    inherit(baseline, session->project->state);
    if (baseline_save(baseline, session->project->state, error) < 0)
        return -1;
    return workspace_guard_start(&workspace->guard, error);
}

static int open_workspace(struct session *session, struct error *error)
{
    const struct project *project = session->project;

    if (!project)
        return 0;
    session->workspace = xcalloc(1, sizeof *session->workspace);
    session->workspace->baseline.lock = -1;
    session->workspace->tree.unlocks = true;
    workspace_guard_init(&session->workspace->guard, session);
    if (file_make_folders(project->state, S_IRWXU, error) < 0 || recover(session, error) < 0)
        return -1;
    if ((project->url || session->config->workspace.clone) && enter_clone(session, error) < 0)
        return -1;
    configure_git(session);
    note_doubted_remotes(session);
    return guard_workspace(session, error);
}

static int check_workspace(struct session *session, struct error *error)
{
    struct workspace *workspace = session->workspace;

    if (!workspace)
        return 0;
    if (workspace_mounts_verify(session, &workspace->tree, error) < 0)
        return -1;
    workspace->started_ms = clock_ms();
    return 0;
}

static void close_workspace(struct session *session)
{
    struct workspace *workspace = session->workspace;

    if (!workspace)
        return;
    workspace_guard_stop(&workspace->guard);
    if (workspace->started_ms) {
        const bool brief = !workspace->clone && clock_ms() - workspace->started_ms < BRIEF_RUN_MS;
        cJSON *summary = record_new("file", "summary");
        review_run(&workspace->guard.sweep, brief ? BRIEF_RUN_ENTRIES : CHANGES_ENTRIES_MAX,
                   summary);
        session_record(session, summary);
    } else if (workspace->clone) {
        clone_remove(workspace->clone);
    }
    if (workspace->baseline.placeholders.count > 0)
        remove_placeholders(&workspace->baseline, &workspace->tree, session->project->state);
    baseline_retire(&workspace->baseline);
    workspace_guard_free(&workspace->guard);
    baseline_free(&workspace->baseline);
    tree_close(&workspace->tree);
    free(workspace->clone);
    free(TAKE(session->workspace));
}

const struct session_part workspace_part = {
    .open = open_workspace,
    .started = check_workspace,
    .close = close_workspace,
};
