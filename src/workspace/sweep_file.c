#include "workspace/sweep_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "config/git_file.h"
#include "workspace/git_folder.h"
#include "workspace/git_layout.h"
#include "workspace/git_rules.h"
#include "workspace/remotes.h"

#define CANNOT_TELL "; there is no telling whether you or the sandbox wrote it"

enum {
    KEYS_NAMED_MAX = 3
};

static struct file_id parent_id(const struct sweep *sweep, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_ITEM struct item folder = {0};

    item_read(&folder, sweep->tree, parent, 0);
    return folder.id;
}

static void remember(struct sweep *sweep, const struct item *item)
{
    snapshot_put(&sweep->baseline->metadata, item);
    sweep->baseline_changed = true;
}

static void pin(struct sweep *sweep, struct item *item)
{
    if (sweep->baseline->clone_source || sweep->pins.count == SWEEP_PINS_MAX)
        return;
    strv_add(&sweep->pins, item->path);
    item->pinned_in = parent_id(sweep, item->path);
    if (S_ISREG(item->mode))
        watch_pinned(sweep->watch, item->path);
}

static void unpin(struct sweep *sweep, struct item *item)
{
    if (item && item->pinned_in.inode) {
        item->pinned_in = (struct file_id){0};
        sweep->baseline_changed = true;
    }
}

void sweep_accept(struct sweep *sweep, const char *path)
{
    AUTO_ITEM struct item now = {0};

    watch_path(sweep->watch, path);
    if (item_read(&now, sweep->tree, path, ITEM_SIZE_MAX) &&
        !item_same(snapshot_find(&sweep->baseline->metadata, path), &now))
        remember(sweep, &now);
}

bool sweep_hold_folder(struct sweep *sweep, const char *path)
{
    struct item *before = snapshot_find(&sweep->baseline->metadata, path);
    AUTO_ITEM struct item now = {0};

    if (!item_read(&now, sweep->tree, path, 0))
        return false;
    if (!sweep->keeper && !before) {
        pin(sweep, &now);
        remember(sweep, &now);
        return now.pinned_in.inode != 0;
    }
    if (before && !file_id_equal(before->id, now.id))
        unpin(sweep, before);
    return before && before->pinned_in.inode;
}

static bool is_old(const struct sweep *sweep, const struct item *item)
{
    return item->changed_at < sweep->baseline->started_at;
}

static void take(struct sweep *sweep, const struct item *item, const struct item *put_back,
                 enum aside_cause cause, const char *reason)
{
    /* An old file was brought into play by a rename or by the index: it may be the user's. */
    if (is_old(sweep, item))
        cause = ASIDE_UNATTRIBUTED;
    AUTO_FREE char *full = xasprintf("%s%s", reason, is_old(sweep, item) ? CANNOT_TELL : "");
    aside_take(sweep->keeper, item->path, put_back, cause, full);
}

void sweep_set_aside(struct sweep *sweep, const struct item *item, const char *reason)
{
    if (!sweep->trusts_old || !is_old(sweep, item))
        take(sweep, item, snapshot_find(&sweep->baseline->metadata, item->path), ASIDE_PLANT,
             reason);
}

/* A ".." after a name could pass through a link, which the text would not show. */
static bool climbs_only_first(const char *path)
{
    while (text_starts(path, "../"))
        path += strlen("../");
    return !strstr(path, "/..");
}

/* Whether a path that git will follow stays where the sweep can see it. */
static bool stays_in_tree(const struct sweep *sweep, const char *file, const char *named)
{
    AUTO_FREE char *folder = path_parent(file);
    AUTO_FREE char *target = path_normalize(folder, named);
    AUTO_FREE char *followed = tree_follow(sweep->tree, target, NULL);

    return climbs_only_first(named) && text_equal(target, followed);
}

/* `git submodule update` sets core.worktree in each repository that it makes. */
static bool is_followed_claim(const struct sweep *sweep, const struct item *file, const char *value)
{
    AUTO_STRV struct strv claims = {0};

    git_folder_list_claims(file, &claims);
    return strstr(file->path, "/modules/") && strv_contains(&claims, value) &&
           !strstr(value, ".git") && stays_in_tree(sweep, file->path, value);
}

/* A new remote may stand only once later sessions are sure to know that it is in doubt. */
static bool mark_remote(struct sweep *sweep, const char *file, const char *url)
{
    return remotes_is_doubted(file, url) ||
           (++sweep->remotes_marked <= SWEEP_REMOTES_MAX && remotes_doubt(file, url) == 0);
}

static enum git_risk risk_of(struct sweep *sweep, const struct item *file,
                             const struct git_config *config, const struct git_setting *setting)
{
    if (text_equal(setting->key, "core.worktree") && is_followed_claim(sweep, file, setting->value))
        return GIT_HARMLESS;
    const enum git_risk risk = git_rules_risk(config, setting);
    if (risk == GIT_HARMLESS && git_rules_is_remote_url(setting) &&
        !mark_remote(sweep, file->path, setting->value))
        return GIT_RUNS_ON_REQUEST;
    return risk;
}

/* Keeps the trusted text and the harmless additions. Returns the worst of what it left out. */
static enum git_risk filter_config(struct sweep *sweep, const struct item *now, struct item *clean,
                                   struct strv *keys)
{
    AUTO_GIT_CONFIG struct git_config trusted = {0}, config = {0};
    enum git_risk worst = GIT_HARMLESS;
    struct error ignored;

    if (!S_ISREG(now->mode) || !now->whole || git_config_parse(&config, &now->data, &ignored) < 0)
        return GIT_RUNS_UNASKED;
    git_config_parse(&trusted, &clean->data, &ignored);
    for (size_t i = 0; i < config.count; i++) {
        const struct git_setting *setting = &config.items[i];
        if (git_config_has(&trusted, setting))
            continue;
        const enum git_risk risk = risk_of(sweep, now, &config, setting);
        if (risk > worst)
            worst = risk;
        if (risk != GIT_HARMLESS && keys->count < KEYS_NAMED_MAX)
            strv_add_unique(keys, setting->key);
        if (risk != GIT_HARMLESS)
            continue;
        if (clean->data.length > 0 && clean->data.data[clean->data.length - 1] != '\n')
            buf_add_char(&clean->data, '\n');
        git_file_add_setting(&clean->data, setting->key, setting->value);
    }
    return worst;
}

static bool clear_config(struct sweep *sweep, const struct item *before, const struct item *now)
{
    AUTO_STRV struct strv keys = {0};
    AUTO_ITEM struct item clean = {
        .path = xstrdup(now->path),
        .mode = before ? before->mode : S_IFREG | S_IRUSR | S_IWUSR,
        .whole = true,
    };

    if (before && S_ISREG(before->mode))
        buf_add(&clean.data, buf_text(&before->data), before->data.length);
    const enum git_risk risk = filter_config(sweep, now, &clean, &keys);
    if (risk == GIT_HARMLESS)
        return true;

    AUTO_FREE char *names = strv_join(&keys, ", ");
    AUTO_FREE char *reason = xasprintf("%s%s can make git run a program%s",
                                       keys.count ? "setting " : "an unreadable file", names,
                                       before && !is_old(sweep, now) ? CANNOT_TELL : "");
    const struct item *put_back = clean.data.length > 0 ? &clean : NULL;
    take(sweep, now, before && S_ISLNK(before->mode) ? before : put_back,
         risk == GIT_RUNS_UNASKED ? ASIDE_PLANT : ASIDE_UNATTRIBUTED, reason);
    return false;
}

static bool is_harmless_pointer(const struct sweep *sweep, const struct item *item)
{
    AUTO_FREE char *named = git_layout_pointer(buf_text(&item->data));

    /* Git inside writes paths that lead nowhere on the host. */
    if (named && path_below(named, sweep->baseline->inside_root) && climbs_only_first(named))
        return true;
    return !named || stays_in_tree(sweep, item->path, named);
}

static bool is_stock_commondir(const struct item *item)
{
    AUTO_FREE char *git_dir = path_parent(item->path);
    AUTO_FREE char *above = path_parent(git_dir);

    return text_equal(path_name(above), "worktrees") &&
           text_in(buf_text(&item->data), WORDS("../..", "../..\n"));
}

/* Why the item cannot stand, or NULL. */
static const char *objection(const struct sweep *sweep, const struct item *item,
                             enum metadata_kind kind)
{
    /* Git would end a path with a NUL in it elsewhere than we do. */
    const bool is_plain =
        S_ISREG(item->mode) && item->whole && strlen(buf_text(&item->data)) == item->data.length;

    /* Still being written, perhaps; the write brings us back. */
    if (is_plain && item->data.length == 0 && sweep->watch)
        return NULL;
    switch (kind) {
    case METADATA_HOOK:
        return "git would run it as a hook";
    case METADATA_POINTER:
        return is_plain && is_harmless_pointer(sweep, item)
                   ? NULL
                   : "it sends git to a repository outside the workspace";
    case METADATA_COMMONDIR:
        return is_plain && is_stock_commondir(item)
                   ? NULL
                   : "it makes git take its settings and hooks from another folder";
    case METADATA_ALTERNATES:
        return "it makes git read objects from another folder";
    case METADATA_REMOTE:
        return "git would take it for a remote, which may be a folder with hooks";
    case METADATA_FOLDER:
        return S_ISLNK(item->mode) ? "it sends git to another folder" : NULL;
    default:
        return NULL;
    }
}

static bool clear(struct sweep *sweep, const struct item *before, const struct item *now,
                  enum metadata_kind kind)
{
    if (kind == METADATA_CONFIG)
        return clear_config(sweep, before, now);
    const char *reason = objection(sweep, now, kind);
    if (reason)
        take(sweep, now, before, ASIDE_PLANT, reason);
    return !reason;
}

/* While the mount holds, the sandbox can neither write to the file nor replace it. */
static bool is_from_host(const struct sweep *sweep, const struct item *before,
                         const struct item *now)
{
    if (!before || !before->pinned_in.inode ||
        !file_id_equal(before->pinned_in, parent_id(sweep, now->path)))
        return false;
    return file_id_equal(before->id, now->id) || watch_had_one_writer(sweep->watch, now->path);
}

static bool check_change(struct sweep *sweep, struct item *before, struct item *now,
                         enum metadata_kind kind)
{
    const bool unchanged = item_same(before, now);
    const bool same_file = before && file_id_equal(before->id, now->id);

    if (!unchanged && is_from_host(sweep, before, now)) {
        if (same_file)
            now->pinned_in = before->pinned_in;
        remember(sweep, now);
        return true;
    }
    if (!same_file)
        unpin(sweep, before);
    if (kind == METADATA_CONFIG && !(before && before->pinned_in.inode))
        sweep->has_unpinned = true;
    if (unchanged || (sweep->trusts_old && !before && is_old(sweep, now)))
        return true;

    /* Only a digest is kept, since the sandbox chooses how many files there are, and how large. */
    AUTO_ITEM struct item seen = {.path = xstrdup(now->path), .mode = now->mode, .whole = true};
    buf_add_text(&seen.data, digest_sha256(buf_text(&now->data), now->data.length).hex);
    if (now->data.length > 0 && item_same(snapshot_find(&sweep->cleared, now->path), &seen))
        return true;
    if (!clear(sweep, before, now, kind))
        return false;
    if (kind == METADATA_CONFIG)
        snapshot_put(&sweep->cleared, &seen);
    return true;
}

bool sweep_file(struct sweep *sweep, const char *path, enum metadata_kind kind, struct item *now)
{
    struct item *before = snapshot_find(&sweep->baseline->metadata, path);

    watch_path(sweep->watch, path);
    if (!item_read(now, sweep->tree, path, ITEM_SIZE_MAX)) {
        unpin(sweep, before);
        return false;
    }
    if (!sweep->keeper) {
        if (before)
            return true;
        if (S_ISREG(now->mode) && kind != METADATA_HOOK && kind != METADATA_FOLDER)
            pin(sweep, now);
        remember(sweep, now);
        return true;
    }
    if (check_change(sweep, before, now, kind))
        return true;
    item_free(now);
    watch_path(sweep->watch, path);
    return item_read(now, sweep->tree, path, ITEM_SIZE_MAX) &&
           item_same(snapshot_find(&sweep->baseline->metadata, path), now);
}
