#include "workspace/survey.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/git_refs.h"
#include "workspace/settings.h"
#include "workspace/settings_rules.h"
#include "workspace/sweep_references.h"

int workspace_survey_begin(const struct project *project, struct baseline *baseline,
                           struct tree *tree, struct error *error)
{
    baseline->work_tree = xstrdup(project->work_tree);
    baseline->workdir =
        path_join(project->work_tree, path_below(project->inside_workdir, project->inside_root));
    baseline->inside_root = xstrdup(project->inside_root);
    alloc_replace(&baseline->git_dir, project->git_dir);
    alloc_replace(&baseline->common_dir, project->git_common_dir);
    baseline->sha256 =
        text_equal(git_config_get(project->git_config, "extensions.objectformat"), "sha256");
    baseline->started_at = item_time_now();
    if (baseline_open_tree(baseline, tree, error) < 0)
        return -1;

    AUTO_ITEM struct item top = {0};
    if (item_read(&top, tree, baseline->work_tree, 0))
        snapshot_put(&baseline->metadata, &top);
    return 0;
}

int workspace_survey_mounts(const struct workspace_mounts *mounts, struct sweep *sweep,
                            struct error *error)
{
    struct baseline *baseline = mounts->baseline;

    if (workspace_mounts_add(mounts, error) < 0)
        return -1;
    STRV_FOREACH(path, &baseline->masked) {
        AUTO_ITEM struct item mask = {0};
        if (item_read(&mask, mounts->tree, path, 0))
            snapshot_put(&baseline->masks, &mask);
    }
    sweep_references_learn(sweep, mounts->project->git_config, "/", baseline->work_tree);
    sweep_run(sweep, NULL);
    if (sweep->overwhelmed && !baseline->clone_source)
        return error_set(error, "%s holds more git metadata than can be guarded; use --clone",
                         baseline->work_tree);
    workspace_mounts_pin(mounts, &sweep->pins);
    return 0;
}

static void protect_in(struct baseline *baseline, const char *folder, const char *const *names)
{
    for (; *names; names++) {
        AUTO_FREE char *path = path_join(folder, *names);
        settings_protect(baseline, path);
    }
}

static void protect_git_scripts(const struct sweep *sweep)
{
    struct baseline *baseline = sweep->baseline;

    STRV_FOREACH(path, &sweep->referenced)
        settings_protect(baseline, path);
    STRV_FOREACH(folder, &sweep->baseline->hook_dirs) {
        if (text_equal(folder, baseline->work_tree))
            protect_in(baseline, folder,
                       WORDS("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit",
                             "post-checkout", "post-merge", "post-rewrite", "pre-push",
                             "pre-rebase", "pre-merge-commit", "post-index-change",
                             "reference-transaction", "pre-auto-gc"));
        else if (tree_root_of(sweep->tree, folder) && !snapshot_find(&baseline->metadata, folder))
            settings_protect(baseline, folder);
    }
    if (!baseline->git_dir)
        return;
    /* What `git rebase --continue` would run. */
    protect_in(baseline, baseline->git_dir,
               WORDS("rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts"));
    /* Hook managers keep their commands in the work tree. */
    AUTO_FREE char *hook = path_join(baseline->common_dir, "hooks/pre-commit");
    if (tree_has(sweep->tree, hook))
        protect_in(baseline, baseline->work_tree,
                   WORDS(".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.yml"));
}

int workspace_survey_settings(const struct config *config, const struct sweep *sweep,
                              struct error *error)
{
    struct baseline *baseline = sweep->baseline;

    strv_add_all(&baseline->unprotected, strv_array(&config->workspace.unprotect));
    protect_in(baseline, baseline->work_tree, settings_rules_names);
    protect_in(baseline, baseline->workdir, settings_rules_names);
    protect_in(baseline, baseline->work_tree, strv_array(&config->workspace.protect));
    protect_git_scripts(sweep);
    if (baseline->git_dir)
        git_refs_read(&baseline->refs, sweep->tree, baseline->git_dir, baseline->common_dir);
    return settings_learn(baseline, sweep->tree, error);
}
