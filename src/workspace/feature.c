#include "workspace/feature.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/changes.h"
#include "workspace/clone.h"
#include "workspace/git_url.h"
#include "workspace/guard.h"
#include "workspace/peers.h"
#include "workspace/recovery.h"
#include "workspace/review.h"
#include "workspace/survey.h"

#define IGNORE_FILE "git-ignore"

enum {
    /* A walk of a large tree would take longer than a command that ends at once. */
    BRIEF_RUN_MS = 500,
    BRIEF_RUN_ENTRIES = 2000,
};

struct workspace {
    struct session *session; /* NULL if it has no project */
    struct baseline baseline;
    struct tree tree;
    struct workspace_guard guard;
    char *clone;        /* its work tree, from the moment that it may exist */
    int64_t started_ms; /* 0 until the command may run */
};

static int enter_clone(struct workspace *workspace, struct error *error)
{
    struct session *session = workspace->session;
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
        .config = project->git_config,
        .owner = session->owner,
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
    git_config_free(project->git_config);
    session_note(session, "clone",
                 "private, of the last commit; its commits come back as sandbox/%s", session->id);
    return git_config_load(project->git_config, git_dir, error);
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

static void configure_git(struct workspace *workspace)
{
    struct session *session = workspace->session;
    const struct project *project = session->project;

    session_git_config(session, "user.name",
                       project->git_name ? project->git_name : AGENT_GIT_NAME);
    session_git_config(session, "user.email",
                       project->git_email ? project->git_email : AGENT_GIT_EMAIL);
    session_git_config(session, "safe.directory", "*");
    session_git_config(session, "push.default", "current");
    if (project->git_refusal)
        session_note(session, "git", "not available: %s", project->git_refusal);
    if (workspace->clone)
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
static int ignore_masks(struct workspace *workspace, struct error *error)
{
    struct session *session = workspace->session;
    const struct baseline *baseline = &workspace->baseline;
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

static int guard_workspace(struct workspace *workspace, struct error *error)
{
    struct session *session = workspace->session;
    struct baseline *baseline = &workspace->baseline;
    struct sweep *sweep = &workspace->guard.sweep;
    const struct workspace_mounts mounts = {
        session->project, session->config,          session, &session->spec, &workspace->tree,
        baseline,         &workspace->guard.hidden,
    };
    AUTO_CLOSE int turn = baseline_take_turn(session->project->state);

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
        ignore_masks(workspace, error) < 0)
        return -1;
    workspace_peers_inherit(baseline, session->project->state);
    if (baseline_save(baseline, error) < 0)
        return -1;
    return workspace_guard_start(&workspace->guard, error);
}

/* The claim comes before a clone is made, so that the next run finds one that is half made. */
static int claim_workspace(struct workspace *workspace, struct error *error)
{
    struct session *session = workspace->session;
    const char *state = session->project->state;
    AUTO_CLOSE int turn = baseline_take_launch_turn(state);

    if (workspace_recover(&workspace->guard, error) < 0 ||
        workspace_peers_check_config(session->project, error) < 0)
        return -1;
    return baseline_claim(&workspace->baseline, state, session->id, error);
}

static int open_workspace(void *state, struct session *session, struct error *error)
{
    struct workspace *workspace = state;
    const struct project *project = session->project;

    if (!project)
        return 0;
    workspace->session = session;
    workspace->baseline.lock = -1;
    workspace->tree.unlocks = true;
    workspace_guard_init(&workspace->guard, session);
    if (claim_workspace(workspace, error) < 0)
        return -1;
    if ((project->url || session->config->workspace.clone) && enter_clone(workspace, error) < 0)
        return -1;
    configure_git(workspace);
    note_doubted_remotes(session);
    return guard_workspace(workspace, error);
}

static int check_workspace(void *state, struct error *error)
{
    struct workspace *workspace = state;
    const struct session *session = workspace->session;

    if (!session)
        return 0;
    if (workspace_mounts_verify(session, &workspace->tree, error) < 0)
        return -1;
    workspace->started_ms = clock_ms();
    return 0;
}

static void close_workspace(void *state)
{
    struct workspace *workspace = state;
    struct session *session = workspace->session;
    bool finished = true;

    if (!session)
        return;
    workspace_guard_stop(&workspace->guard);
    if (workspace->started_ms) {
        const bool brief = !workspace->clone && clock_ms() - workspace->started_ms < BRIEF_RUN_MS;
        cJSON *summary = record_new("file", "summary");
        finished = review_run(&workspace->guard.sweep,
                              brief ? BRIEF_RUN_ENTRIES : CHANGES_ENTRIES_MAX, summary);
        session_record(session, summary);
    } else if (workspace->clone) {
        clone_remove(workspace->clone);
    }
    workspace_peers_remove_placeholders(&workspace->baseline, &workspace->tree,
                                        session->project->state);
    if (finished)
        baseline_retire(&workspace->baseline);
    workspace_guard_free(&workspace->guard);
    baseline_free(&workspace->baseline);
    tree_close(&workspace->tree);
    free(workspace->clone);
}

const struct feature workspace_feature = {
    .state_size = sizeof(struct workspace),
    .open = open_workspace,
    .started = check_workspace,
    .close = close_workspace,
};
