#include "workspace/recovery.h"

#include <errno.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/changes.h"
#include "workspace/clone.h"
#include "workspace/peers.h"
#include "workspace/project.h"
#include "workspace/review.h"
#include "workspace/stored.h"

/* A sandbox cannot replace its top folder: another one there is the user's fresh checkout. */
static bool is_same_folder(const struct baseline *baseline, const struct tree *tree)
{
    const struct item *then = snapshot_find(&baseline->metadata, baseline->work_tree);
    AUTO_ITEM struct item now = {0};

    return !then || baseline->clone_source || !item_read(&now, tree, baseline->work_tree, 0) ||
           file_id_equal(then->id, now.id);
}

static void name_set_aside(const struct workspace_guard *guard, size_t first)
{
    struct error ignored;

    for (size_t i = first; i < guard->known_ids.count; i++) {
        const char *id = guard->known_ids.items[i];
        AUTO_JSON cJSON *record = aside_record(guard->keeper.state, id, &ignored);
        AUTO_FREE char *name = aside_name(record);
        say_more("set aside: %s (claude-sandbox restore --show %s)", name, id);
    }
}

/* As review_run(). */
static bool review_crashed(struct workspace_guard *guard, struct baseline *crashed)
{
    AUTO_TREE struct tree tree = {.unlocks = true};
    AUTO_JSON cJSON *summary = cJSON_CreateObject();
    struct keeper keeper = guard->keeper;
    struct sweep sweep = {.baseline = crashed, .tree = &tree, .keeper = &keeper};
    const size_t known = guard->known_ids.count;
    struct error ignored;

    keeper.tree = &tree;
    keeper.session = crashed->session;
    if (baseline_open_tree(crashed, &tree, &ignored) < 0 || !is_same_folder(crashed, &tree))
        return true;
    say("session %s did not end cleanly, so its workspace is checked now", crashed->session);
    const bool finished = review_run(&sweep, CHANGES_ENTRIES_MAX, summary);
    workspace_peers_remove_placeholders(crashed, &tree, keeper.state);
    name_set_aside(guard, known);
    sweep_free(&sweep);
    return finished;
}

static int recover_session(struct workspace_guard *guard, const char *session, struct error *error)
{
    const char *state = guard->keeper.state;
    AUTO_BASELINE struct baseline crashed = {.lock = -1};
    AUTO_FREE char *clone = clone_work_tree(state, session);

    if (baseline_claim(&crashed, state, session, error) < 0)
        return -1;
    const bool saved = baseline_load(&crashed, state, session, error) == 0;
    if (!saved && error->code != ENOENT)
        return -1;
    if (saved && !review_crashed(guard, &crashed))
        return 0;
    /* A clone that was still being made, or was being removed. */
    if ((!saved || !file_exists(clone)) && clone_remove(clone) < 0)
        return 0;
    baseline_retire(&crashed);
    return 0;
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

int workspace_recover(struct workspace_guard *guard, struct error *error)
{
    struct project *project = guard->session->project;
    const struct digest before = repository_config_digest(project);
    bool touched = aside_settle(project->state);
    AUTO_STRV struct strv sessions = {0};

    stored_list(project->state, BASELINE_FOLDER, &sessions);
    STRV_FOREACH(other, &sessions) {
        if (baseline_is_live(project->state, other))
            continue;
        if (recover_session(guard, other, error) < 0)
            return -1;
        touched = true;
    }
    if (!touched)
        return 0;
    /* Git's settings and our own were read before this. */
    project_read_git(project);
    if (!text_equal(before.hex, repository_config_digest(project).hex))
        return error_set(error, "%s was put back as it had been before the crash; run again",
                         CONFIG_REPOSITORY_FILE);
    return 0;
}
