#include "workspace/peers.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "config/config.h"
#include "workspace/stored.h"

/* False unless `other` is live, and has `work_tree` (which may be NULL) mounted in place. */
static bool load_peer(struct baseline *peer, const char *state, const char *other,
                      const char *work_tree)
{
    struct error ignored;

    return baseline_is_live(state, other) && baseline_load(peer, state, other, &ignored) == 0 &&
           text_equal(peer->work_tree, work_tree);
}

/* Any write counts, since the sandbox could have undone its edit after we read the file. */
static bool has_config_changed(const struct baseline *peer)
{
    AUTO_FREE char *path = path_join(peer->work_tree, CONFIG_REPOSITORY_FILE);
    const struct item *then = snapshot_find(&peer->settings, path);
    AUTO_TREE struct tree tree = {0};
    AUTO_ITEM struct item now = {0};
    struct error ignored;

    return then && (tree_add_root(&tree, peer->work_tree, &ignored) < 0 ||
                    !item_read(&now, &tree, path, 0) || !item_same(then, &now));
}

int workspace_peers_check_config(const struct project *project, struct error *error)
{
    AUTO_STRV struct strv sessions = {0};

    stored_list(project->state, BASELINE_FOLDER, &sessions);
    STRV_FOREACH(other, &sessions) {
        AUTO_BASELINE struct baseline peer = {.lock = -1};
        if (load_peer(&peer, project->state, other, project->root) && has_config_changed(&peer))
            return error_set(error,
                             "%s changed during session %s, whose sandbox can write it; end that "
                             "session first",
                             CONFIG_REPOSITORY_FILE, other);
    }
    return 0;
}

/* Loads one other session that shares the baseline's work tree. */
static bool find_peer(struct baseline *peer, const struct baseline *baseline, const char *state)
{
    AUTO_STRV struct strv sessions = {0};

    stored_list(state, BASELINE_FOLDER, &sessions);
    STRV_FOREACH(other, &sessions) {
        if (!text_equal(other, baseline->session) &&
            load_peer(peer, state, other, baseline->work_tree))
            return true;
        baseline_free(peer);
    }
    return false;
}

void workspace_peers_inherit(struct baseline *baseline, const char *state)
{
    AUTO_BASELINE struct baseline peer = {.lock = -1};

    if (!find_peer(&peer, baseline, state))
        return;
    AUTO_SNAPSHOT struct snapshot own = baseline->settings;
    baseline->settings = peer.settings;
    peer.settings = (struct snapshot){0};
    for (size_t i = 0; i < own.count; i++) {
        if (own.items[i]->changed_at < peer.started_at)
            snapshot_put(&baseline->settings, own.items[i]);
    }
    strv_add_all(&baseline->placeholders, strv_array(&peer.placeholders));
}

void workspace_peers_remove_placeholders(const struct baseline *baseline, const struct tree *tree,
                                         const char *state)
{
    AUTO_BASELINE struct baseline peer = {.lock = -1};

    if (baseline->placeholders.count == 0)
        return;
    AUTO_CLOSE int turn = baseline_take_turn(state);
    if (find_peer(&peer, baseline, state))
        return;
    STRV_FOREACH(path, &baseline->placeholders) {
        AUTO_FREE char *above = path_parent(path);
        AUTO_CLOSE int parent = tree_open(tree, above, O_PATH | O_DIRECTORY);
        unlinkat(parent, path_name(path), AT_REMOVEDIR);
    }
}
