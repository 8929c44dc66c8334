#include "workspace/upgrade_check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "config/config.h"
#include "config/git_file.h"
#include "mirror/replica.h"
#include "workspace/aside.h"
#include "workspace/git/config.h"
#include "workspace/rules/settings.h"

#define AUTO_VERSION __attribute__((cleanup(version_free)))
#define REASON                                                                                     \
    "the host might run it, and it changed since the launch of a session that was killed; there "  \
    "is no telling whether you or the sandbox wrote it"

/* Paths are absolute, as in the records. */
struct check {
    const char *state;
    const cJSON *record;
    const cJSON *metadata;
    struct record_sink sink;
    struct error *error;
    int result;
    struct replica root; /* the work tree, or a git folder outside it */
    const char *folder;  /* that is being listed */
    struct strv folders; /* still to list */
    struct strv files;   /* in the one being listed */
};

enum kind {
    KIND_INERT,
    KIND_SETTINGS, /* an editor's or an agent's */
    KIND_GIT_CONFIG,
    KIND_GIT_OTHER, /* a hook, or what sends git to another folder */
};

static void version_free(struct aside_version *version)
{
    buf_free(&version->bytes);
}

static const cJSON *find_item(const struct check *check, const char *path)
{
    const cJSON *const lists[] = {json_get(check->record, "settings"),
                                  json_get(check->metadata, "items")};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        JSON_FOREACH(item, lists[i]) {
            if (text_equal(json_text(item, "path"), path))
                return item;
        }
    }
    return NULL;
}

/* Numbers are kept as text, since a JSON number holds only 53 bits. */
static int64_t number(const cJSON *object, const char *key)
{
    return strtoll(json_text_or(object, key, "0"), NULL, 10);
}

static struct aside_version version_of(const cJSON *item)
{
    const char *hex = json_text(item, "data");
    struct aside_version version = {.mode = (mode_t)json_integer(item, "mode"), .whole = hex};

    for (; hex && hex[0] && hex[1]; hex += 2)
        buf_add_char(&version.bytes, (char)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    return version;
}

static bool is_listed(const struct check *check, const char *list, const char *path)
{
    JSON_FOREACH(folder, json_get(check->record, list)) {
        if (cJSON_IsString(folder) && path_below(path, folder->valuestring))
            return true;
    }
    return false;
}

static bool has_step(const char *path, const char *const *names)
{
    AUTO_FREE char *framed = xasprintf("/%s/", path);

    for (; *names; names++) {
        AUTO_FREE char *step = xasprintf("/%s/", *names);
        if (strstr(framed, step))
            return true;
    }
    return false;
}

/* The rest of a path below the git folder that holds it, or NULL. */
static const char *below_git_dir(const struct check *check, const char *path)
{
    const char *common_dir = json_text(check->record, "common_dir");
    const char *rest = common_dir ? path_below(path, common_dir) : NULL;
    const char *nested = strstr(path + strlen(check->root.path), "/.git/");

    return rest ? rest : nested ? nested + strlen("/.git/") : NULL;
}

static enum kind kind_in_git_dir(const char *rest, mode_t mode)
{
    const char *name = path_name(rest);

    if (S_ISLNK(mode))
        return KIND_GIT_OTHER;
    if (text_starts(rest, "refs/") || text_starts(rest, "logs/") || text_ends(name, ".sample"))
        return KIND_INERT;
    if (text_in(name, WORDS("config", "config.worktree")))
        return KIND_GIT_CONFIG;
    const bool acts = has_step(rest, WORDS("hooks")) || text_starts(rest, "remotes/") ||
                      text_starts(rest, "branches/") || text_equal(name, "alternates") ||
                      (text_equal(name, "commondir") && !has_step(rest, WORDS("worktrees")));
    return acts ? KIND_GIT_OTHER : KIND_INERT;
}

static bool has_sibling(const struct check *check, const char *name)
{
    AUTO_FREE char *path = path_join(check->folder, name);
    struct stamp stamp;

    return replica_stat(&check->root, path_below(path, check->root.path), &stamp) < 0 || stamp.mode;
}

static enum kind kind_of(const struct check *check, const char *path, mode_t mode)
{
    const char *relative = path_below(path, check->root.path), *rest = below_git_dir(check, path);
    AUTO_STRV struct strv unprotected = {0};

    if (is_listed(check, "includes", path))
        return KIND_GIT_CONFIG;
    if (rest && !is_listed(check, "protected", path))
        return kind_in_git_dir(rest, mode);
    if (text_equal(path_name(path), ".git") || is_listed(check, "remote_paths", path) ||
        (text_equal(path_name(path), "HEAD") &&
         (has_sibling(check, "objects") || has_sibling(check, "commondir"))))
        return KIND_GIT_OTHER;
    json_get_texts(json_get(check->record, "unprotected"), &unprotected);
    if (has_step(relative, strv_array(&unprotected)))
        return KIND_INERT;
    const char *checkout = text_after(relative, SETTINGS_CHECKOUTS);
    const bool guarded =
        settings_rules_is_listed(relative) || (!checkout && is_listed(check, "protected", path));
    return guarded ? KIND_SETTINGS : KIND_INERT;
}

/* What `git init`, `git clone` and `git push -u` write. A new remote would be given a token. */
static bool is_harmless(const struct git_config *earlier, const struct git_setting *setting)
{
    static const char *const keys[] = {
        "core.repositoryformatversion", "core.filemode", "core.bare",  "core.logallrefupdates",
        "extensions.objectformat",      "user.name",     "user.email", "branch.*.merge",
    };
    AUTO_FREE char *url = xasprintf("remote.%s.url", setting->value);

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (git_config_key_is(setting->key, keys[i]))
            return true;
    }
    return git_config_key_is(setting->key, "branch.*.remote") && git_config_get(earlier, url);
}

/* Adds the harmless among the new settings to `earlier`, and returns whether there were others. */
static bool config_runs(struct aside_version *earlier, const struct aside_version *now)
{
    AUTO_GIT_CONFIG struct git_config before = {0}, after = {0};
    struct error ignored;
    bool runs = false;

    if (S_ISLNK(earlier->mode) || git_config_parse(&after, &now->bytes, &ignored) < 0)
        return true;
    git_config_parse(&before, &earlier->bytes, &ignored);
    for (size_t i = 0; i < after.count; i++) {
        const struct git_setting *setting = &after.items[i];

        if (git_config_has(&before, setting))
            continue;
        if (!is_harmless(&before, setting)) {
            runs = true;
            continue;
        }
        buf_add_char(&earlier->bytes, '\n');
        git_file_add_setting(&earlier->bytes, setting->key, setting->value);
        earlier->mode = now->mode;
        earlier->whole = true;
    }
    return runs;
}

static bool change_runs(const char *path, enum kind kind, struct aside_version *earlier,
                        const struct aside_version *now)
{
    const bool comparable = earlier->whole && now->whole && earlier->mode == now->mode;

    if (comparable && earlier->bytes.length == now->bytes.length &&
        memcmp(buf_text(&earlier->bytes), buf_text(&now->bytes), now->bytes.length) == 0)
        return false;
    if (!now->whole || !S_ISREG(now->mode) || kind == KIND_GIT_OTHER)
        return true;
    if (kind == KIND_GIT_CONFIG)
        return config_runs(earlier, now);
    return settings_rules_runs(path, comparable ? &earlier->bytes : NULL, &now->bytes);
}

static void set_aside(struct check *check, const char *path, const struct aside_version *earlier)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();

    json_set_text(record, "work_tree", json_text(check->record, "work_tree"));
    json_set_text(record, "root", check->root.path);
    json_set_text(record, "path", path);
    json_set_text(record, "cause", "settings");
    json_set_text(record, "reason", REASON);
    json_set_text(record, "session", json_text(check->record, "session"));
    if (aside_take(check->state, record, earlier, check->error) < 0) {
        check->result = error_advise(check->error, "look at it, move it away, and run again");
        return;
    }
    AUTO_FREE char *name = aside_name(record);
    cJSON *event = record_new("file", "set-aside");
    json_set_text(event, "path", name);
    json_set_text(event, "reason", REASON);
    json_set_text(event, "id", json_text(record, "id"));
    json_set_text(event, "finding", "workspace.set-aside");
    say_more("set aside: %s (claude-sandbox restore --show %s)", name, json_text(record, "id"));
    check->sink.emit(check->sink.context, event);
}

/*
 * The launch recorded its own hooks and git settings, and all at the protected paths, so what is
 * there without a record is new, even if only a folder above it was renamed. Elsewhere there is
 * only the change time to go by, which a sandbox cannot set.
 */
static bool is_as_at_launch(const struct check *check, const char *path, const cJSON *item,
                            const struct stamp *stamp)
{
    const char *common_dir = json_text(check->record, "common_dir");
    const char *rest = common_dir ? path_below(path, common_dir) : NULL;

    if (stamp->ctime >= number(check->record, "started_at"))
        return false;
    if (item)
        return stamp->inode == (uint64_t)number(item, "inode");
    if (rest)
        return S_ISLNK(stamp->mode) || (strchr(rest, '/') && !text_starts(rest, "hooks/"));
    return !is_listed(check, "protected", path) || strstr(path, SETTINGS_CHECKOUTS);
}

static void check_file(struct check *check, const char *path)
{
    const char *relative = path_below(path, check->root.path);
    struct stamp stamp;

    if (replica_stat(&check->root, relative, &stamp) < 0) {
        check->result = error_errno(check->error, "cannot check %s", path);
        return;
    }
    const enum kind kind = kind_of(check, path, stamp.mode);
    const cJSON *item = kind == KIND_INERT ? NULL : find_item(check, path);
    if (kind == KIND_INERT || is_as_at_launch(check, path, item, &stamp))
        return;

    AUTO_VERSION struct aside_version earlier = version_of(item);
    AUTO_VERSION struct aside_version now = {.mode = stamp.mode, .bytes.max = ASIDE_SIZE_MAX};
    now.whole = replica_read(&check->root, relative, &now.bytes, NULL) == 0;
    if (change_runs(path, kind, &earlier, &now))
        set_aside(check, path, &earlier);
}

static void sort_entry(void *context, const char *name, const struct stamp *stamp)
{
    struct check *check = context;
    AUTO_FREE char *path = path_join(check->folder, name);

    if (!is_listed(check, "masked", path))
        strv_add_owned(S_ISDIR(stamp->mode) ? &check->folders : &check->files, TAKE(path));
}

/* Without our own file the next sandbox would be looser, so its removal is undone too. */
static void keep_own_config(struct check *check)
{
    AUTO_FREE char *path = path_join(check->root.path, CONFIG_REPOSITORY_FILE);
    AUTO_VERSION struct aside_version earlier = version_of(find_item(check, path));
    const struct content content = {
        .mode = earlier.mode, .bytes = buf_text(&earlier.bytes), .length = earlier.bytes.length};

    if (!earlier.whole)
        return;
    if (replica_put(&check->root, CONFIG_REPOSITORY_FILE, &content, &(struct stamp){0}, NULL) == 0)
        say_more("put back: " CONFIG_REPOSITORY_FILE);
    else if (errno != ESTALE)
        check->result = error_errno(check->error, "cannot put %s back", path);
}

static void check_root(struct check *check, const char *root)
{
    struct stat status;

    if (stat(root, &status) < 0) {
        if (errno != ENOENT)
            check->result = error_errno(check->error, "cannot check %s", root);
        return;
    }
    if (replica_open(&check->root, root, (struct file_owner){status.st_uid, status.st_gid},
                     check->error) < 0) {
        check->result = -1;
        return;
    }
    check->root.is_ours = true;
    strv_add(&check->folders, root);
    while (check->folders.count > 0) {
        AUTO_FREE char *folder = xstrdup(check->folders.items[check->folders.count - 1]);

        strv_remove_at(&check->folders, check->folders.count - 1);
        check->folder = folder;
        if (replica_list(&check->root, path_below(folder, root), sort_entry, check) < 0)
            say_more("not checked: %s (%s); look before you run git there", folder,
                     strerror(errno));
        STRV_FOREACH(path, &check->files)
            check_file(check, path);
        strv_free(&check->files);
    }
    check->folder = NULL;
    keep_own_config(check);
    replica_close(&check->root);
}

/* A sandbox could not replace its top folder: another one there is the user's fresh checkout. */
static bool was_replaced(const struct check *check, const char *work_tree)
{
    const cJSON *then = find_item(check, work_tree);
    struct statx now;

    if (!then || statx(AT_FDCWD, work_tree, 0, STATX_INO | STATX_BTIME, &now) < 0)
        return false;
    const int64_t born = now.stx_mask & STATX_BTIME
                             ? now.stx_btime.tv_sec * STAMP_SECOND + now.stx_btime.tv_nsec
                             : 0;
    return now.stx_ino != (uint64_t)number(then, "inode") || born != number(then, "born");
}

int upgrade_check_run(const char *state, const cJSON *record, const cJSON *metadata,
                      struct record_sink sink, struct error *error)
{
    struct check check = {
        .state = state, .record = record, .metadata = metadata, .sink = sink, .error = error};
    const char *work_tree = json_text(record, "work_tree");
    const char *common_dir = json_text(record, "common_dir");

    if (was_replaced(&check, work_tree))
        return 0;
    say("session %s did not end cleanly, so its workspace is checked now",
        json_text(record, "session"));
    check_root(&check, work_tree);
    if (common_dir && !path_below(common_dir, work_tree))
        check_root(&check, common_dir);
    strv_free(&check.folders);
    return check.result;
}
