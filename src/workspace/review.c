#include "workspace/review.h"

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/changes.h"
#include "workspace/clone.h"
#include "workspace/git_refs.h"
#include "workspace/settings.h"

/* A mask goes along when a folder above it is renamed, and ends when the host replaces it. */
static void drop_lapsed_masks(struct baseline *baseline, const struct tree *tree)
{
    for (size_t i = baseline->masked.count; i-- > 0;) {
        const struct item *then = snapshot_find(&baseline->masks, baseline->masked.items[i]);
        AUTO_ITEM struct item now = {0};

        if (!then || !item_read(&now, tree, then->path, 0) || !file_id_equal(then->id, now.id))
            strv_remove_at(&baseline->masked, i);
    }
}

static void sweep_metadata(struct sweep *sweep, const struct strv *strays)
{
    AUTO_CLOSE int turn = baseline_take_turn(sweep->keeper->state);

    sweep_run(sweep, strays);
}

static void describe(const struct changes *changes, const struct strv *refs, struct git_view *view,
                     cJSON *summary)
{
    changes_describe_files(changes, view, summary);
    changes_describe_commits(refs, view, summary);
}

/* Returns whether the clone must be kept. */
static bool bring_back(struct git_view *view, const struct strv *refs, cJSON *summary)
{
    const struct baseline *baseline = view->baseline;
    AUTO_STRV struct strv branches = {0};
    struct error error;
    const bool failed = clone_bring_back(view, refs, &branches, &error) < 0;

    if (branches.count > 0)
        json_set_text(summary, "branch", branches.items[0]);
    STRV_FOREACH(branch, &branches)
        say("the clone's commits are on the branch %s in %s", branch, baseline->clone_source);
    if (failed)
        say("the clone's commits could not be brought back: %s", error.text);
    return failed || clone_has_more(view, refs);
}

/* A commit holds only the name of a nested repository's commit, and none of its files. */
static bool may_hold_repository(const struct sweep *sweep, const struct changes *changes)
{
    STRV_FOREACH(folder, &changes->repositories) {
        AUTO_FREE char *dot_git = path_join(folder, ".git");
        if (!text_equal(folder, sweep->baseline->work_tree) && tree_has(sweep->tree, dot_git))
            return true;
    }
    return changes->partial;
}

/* Returns whether the clone holds nothing more. */
static bool empty_clone(struct sweep *sweep, const struct changes *changes, const struct strv *refs,
                        struct git_view *view, cJSON *summary)
{
    AUTO_FREE char *alternates = path_join(sweep->baseline->git_dir, "objects/info/alternates");

    /* With it, objects of any repository on the host could be made to come back. */
    if (tree_has(sweep->tree, alternates) &&
        !aside_take(sweep->keeper, alternates, NULL, ASIDE_PLANT,
                    "it makes git read objects from another folder"))
        return false;
    describe(changes, refs, view, summary);
    return !bring_back(view, refs, summary) && !may_hold_repository(sweep, changes);
}

static bool keep_clone(const struct baseline *baseline, cJSON *summary)
{
    struct error error;

    json_set_text(summary, "kept", baseline->work_tree);
    say("the clone holds work that is on no branch here, so it is kept: %s", baseline->work_tree);
    if (clone_keep(baseline, &error) == 0)
        return true;
    say("%s; the next run tries again", error.text);
    return false;
}

bool review_run(struct sweep *sweep, size_t entries_max, cJSON *summary)
{
    const struct baseline *baseline = sweep->baseline;
    AUTO_GIT_VIEW struct git_view view = {.baseline = baseline, .tree = sweep->tree};
    AUTO_CHANGES struct changes changes = {0};
    AUTO_STRV struct strv refs = {0};

    baseline_free_reserve(baseline);
    drop_lapsed_masks(sweep->baseline, sweep->tree);
    changes_find(&changes, baseline, sweep->tree, entries_max);
    if (baseline->git_dir)
        git_refs_read(&refs, sweep->tree, baseline->git_dir, baseline->common_dir);
    if (baseline->clone_source && empty_clone(sweep, &changes, &refs, &view, summary)) {
        clone_remove(baseline->work_tree);
        return true;
    }
    sweep_metadata(sweep, &changes.repositories);
    settings_review(sweep->keeper, &view, &changes);
    if (baseline->clone_source)
        return keep_clone(baseline, summary);
    describe(&changes, &refs, &view, summary);
    return true;
}
