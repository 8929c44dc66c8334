/*
 * Config, hooks and the files in info/. They flow in and never out, since nearly any of them can
 * make the host's git run a program. The one exception is a branch's upstream, which can only name
 * a remote that the user has already. Even so it decides what `git pull` brings, and the sandbox
 * may have pushed anything to a branch of its own. So a branch that has an upstream can get no
 * other than its namesake, and loses it only when it goes itself.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/files.h"
#include "workspace/git/parts.h"
#include "workspace/git/portable.h"
#include "workspace/git/url.h"

#define CACHE_FILE "config"
#define CACHE_NOTE "config"

enum {
    UPSTREAMS_MAX = 500, /* in one pass; each costs a process */
};

static uint64_t hash_file(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct stat status;
    const struct stamp stamp = stat(path, &status) == 0 ? stamp_of(&status) : (struct stamp){0};

    return git_files_hash_stamp(&stamp);
}

uint64_t settings_signature(const struct git_pair *pair)
{
    const struct git_setting *items = pair->config.items;
    uint64_t signature = hash_file(pair->host.common_dir, "config") +
                         hash_file(pair->host.git_dir, "config.worktree");

    for (size_t i = pair->own_settings + 1; i < pair->config.count; i++) {
        if (!text_equal(items[i].file, items[i - 1].file))
            signature = signature * 31 + hash_file(items[i].file, NULL);
    }
    return signature;
}

/* As `git config --list --show-origin -z` has them, but without credentials. */
static void list(const struct git_config *config, size_t start, size_t end, struct buf *listing)
{
    for (size_t i = start; i < end; i++) {
        const struct git_setting *setting = &config->items[i];
        AUTO_FREE char *value = git_url_without_secret(setting->value);

        if (text_starts(setting->key, "http.") || git_config_key_is(setting->key, "*://*@*"))
            continue;
        buf_add_text(listing, "file:");
        buf_add_string(listing, setting->file);
        buf_printf(listing, "%s\n", setting->key);
        buf_add_string(listing, value);
    }
}

/* The launch has read the top repository's settings; of the others we keep a copy. */
static bool load_without_git(struct git_pair *pair)
{
    const struct project *project = pair->options->project;
    const struct git_config *top = project->git_config;
    const bool is_top = text_equal(pair->host.git_dir, project->git_dir);
    AUTO_FREE char *path = path_join(pair->folder, CACHE_FILE);
    AUTO_BUF struct buf listing = {0};

    list(top, 0, is_top ? top->count : git_config_find_own(top, project->git_common_dir), &listing);
    if ((!is_top && file_read(path, &listing, &pair->host.error) < 0) ||
        !git_config_read_listing(&pair->config, buf_text(&listing), listing.length))
        return false;
    pair->own_settings = git_config_find_own(&pair->config, pair->host.common_dir);
    return is_top || settings_signature(pair) == pair_number(pair, CACHE_NOTE);
}

int settings_load(struct git_pair *pair)
{
    struct git_host *host = &pair->host;

    if (pair->config_signature || !load_without_git(pair)) {
        AUTO_GIT_CONFIG struct git_config old = pair->config;

        pair->config = (struct git_config){0};
        const int result = git_config_load(&pair->config, host->git_dir, &host->error);
        pair->own_settings = git_config_find_own(&pair->config, host->common_dir);
        if (result < 0)
            return -1;
    }
    pair->config_signature = settings_signature(pair);
    if (pair->own_settings == pair->config.count)
        return error_set(&host->error, "git does not take %s for a repository", host->git_dir);
    const char *format = git_config_get(&pair->config, "extensions.objectformat");
    host->hash_size = text_equal(format, "sha256") ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
    policy_add_repository(pair->options->policy, host->folder, host->common_dir, &pair->config);
    return 0;
}

static int keep_copy(struct git_pair *pair)
{
    AUTO_FREE char *path = path_join(pair->folder, CACHE_FILE);
    AUTO_BUF struct buf listing = {0};

    if (!*pair->host.folder || pair_number(pair, CACHE_NOTE) == pair->config_signature)
        return 0;
    list(&pair->config, pair->own_settings, pair->config.count, &listing);
    pair_set_number(pair, CACHE_NOTE, pair->config_signature);
    return file_write_scratch(path, buf_text(&listing), listing.length, S_IRUSR | S_IWUSR,
                              &pair->host.error);
}

static void escape(struct buf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n", text[i]))
            buf_add_char(out, '\\');
        buf_add(out, text[i] == '\n' ? "n" : &text[i], 1);
    }
}

/* A key's row holds all its values, as lines of a config file. */
static void add_setting(struct git_table *table, const char *key, const char *value)
{
    const char *earlier = git_table_get(table, key), *name = strrchr(key, '.');
    AUTO_BUF struct buf lines = {0};

    if (!name)
        return;
    buf_printf(&lines, "%s\t%s = \"", earlier ? earlier : "", name + 1);
    escape(&lines, value, strlen(value));
    buf_add_text(&lines, "\"\n");
    git_table_set(table, key, buf_text(&lines));
}

/* The user's settings as the twin should have them. */
static void translate(const struct git_pair *pair, struct git_table *table)
{
    add_setting(table, "core.bare", "false");
    for (size_t i = pair->own_settings; i < pair->config.count; i++) {
        const struct git_setting *setting = &pair->config.items[i];
        const char *below = path_below(setting->value, pair->options->user->path);
        AUTO_FREE char *value = below ? path_join(pair->options->project->inside_root, below)
                                      : git_url_without_secret(setting->value);

        if (portable_in_repository(setting))
            add_setting(table, setting->key, value);
    }
}

static int write_config(const struct git_pair *pair, const struct git_table *table,
                        const struct stamp *expected)
{
    AUTO_BUF struct buf text = {0};
    AUTO_FREE char *last = NULL;

    GIT_TABLE_FOREACH(row, table) {
        const char *first_dot = strchr(row->name, '.'), *last_dot = strrchr(row->name, '.');
        AUTO_BUF struct buf section = {0};

        buf_add(&section, row->name, (size_t)(first_dot - row->name));
        if (last_dot > first_dot) {
            buf_add_text(&section, " \"");
            escape(&section, first_dot + 1, (size_t)(last_dot - first_dot - 1));
            buf_add_char(&section, '"');
        }
        if (!text_equal(last, buf_text(&section)))
            buf_printf(&text, "[%s]\n", buf_text(&section));
        alloc_replace(&last, buf_text(&section));
        buf_add_text(&text, row->value);
    }
    const struct content content = {
        .mode = S_IFREG | 0644, .bytes = buf_text(&text), .length = text.length, .fd = -1};
    if (git_files_lock(&pair->twin, "config") < 0)
        return -1;
    return git_files_unlock(&pair->twin, "config",
                            replica_put(&pair->twin, "config", &content, expected, NULL));
}

int settings_write_first(struct git_pair *pair)
{
    AUTO_GIT_TABLE struct git_table table = {0};

    translate(pair, &table);
    return write_config(pair, &table, NULL);
}

static bool has_gone(struct git_pair *pair, const char *branch)
{
    AUTO_GIT_REFS struct git_refs twin = {0};

    if (git_refs_read(&twin, &pair->twin, pair->host.hash_size) < 0 ||
        git_table_get(&twin.values, branch) || !pair_user_refs(pair))
        return false;
    const bool gone = !git_table_get(&pair->user_refs.values, branch);
    pair->parts[PART_SETTINGS].open |= !gone;
    return gone;
}

/* `key` is branch.NAME.remote or branch.NAME.merge, and the twin's config has changed it. */
static bool send_upstream(struct git_pair *pair, const struct git_config *twin, const char *key)
{
    const char *value = git_config_get(twin, key);
    const int length = (int)(strrchr(key, '.') - key), prefix = (int)strlen("branch.");
    AUTO_FREE char *branch = xasprintf(GIT_BRANCHES "%.*s", length - prefix, key + prefix);
    AUTO_FREE char *remote_key = xasprintf("%.*s.remote", length, key);
    const char *remote = git_config_get(twin, remote_key);
    AUTO_FREE char *url_key = xasprintf("remote.%s.url", remote ? remote : "");
    const struct git_call call = {.as_owner = true};

    if (!git_ref_is_shared(branch))
        return false;
    if (!value)
        return has_gone(pair, branch) &&
               git_host_run(&pair->host, call, WORDS("config", "--unset-all", "--", key)) == 0;
    const bool is_first = !git_config_get(&pair->config, key) && git_ref_is_shared(value) &&
                          text_starts(value, GIT_BRANCHES) &&
                          !text_starts(value, GIT_SANDBOX_BRANCHES);
    return (text_equal(remote, ".") || git_config_get(&pair->config, url_key)) &&
           (text_equal(key, remote_key) || text_equal(value, branch) || is_first) &&
           git_host_run(&pair->host, call, WORDS("config", "--replace-all", "--", key, value)) == 0;
}

static int sync_config(struct git_pair *pair)
{

    struct git_table *base = &pair->base[BASE_CONFIG];
    AUTO_GIT_TABLE struct git_table user = {0}, twin = {0}, keys = {0};
    AUTO_GIT_CONFIG struct git_config inside = {0};
    AUTO_BUF struct buf text = {.max = GIT_FILE_MAX};
    struct stamp stamp;
    bool changed = false;
    int sent = 0;

    if (replica_read(&pair->twin, "config", &text, &stamp) < 0)
        return pair_fail_twin(pair, "git config", errno);
    if (git_config_parse(&inside, &text, &pair->host.error) < 0)
        return pair_fail_twin(pair, "git config",
                              pair->host.error.code ? pair->host.error.code : EINVAL);
    for (size_t i = 0; i < inside.count; i++)
        add_setting(&twin, inside.items[i].key, inside.items[i].value);
    translate(pair, &user);
    git_table_merge(&keys, &user);
    git_table_merge(&keys, &twin);
    git_table_merge(&keys, base);
    GIT_TABLE_FOREACH(key, &keys) {
        const char *users = git_table_get(&user, key->name),
                   *twins = git_table_get(&twin, key->name);

        if (text_equal(users, twins))
            continue;
        if (!text_equal(users, git_table_get(base, key->name))) {
            git_table_set(&twin, key->name, users);
            changed = true;
        } else if (git_config_key_is_among(key->name, WORDS("branch.*.remote", "branch.*.merge")) &&
                   !pair->options->clone && sent++ < UPSTREAMS_MAX &&
                   send_upstream(pair, &inside, key->name)) {
            git_table_set(&user, key->name, twins);
        }
    }
    if (changed && write_config(pair, &twin, &stamp) < 0) {
        pair->parts[PART_SETTINGS].open = true;
        return 0;
    }
    git_table_free(base);
    git_table_merge(base, &user);
    return 0;
}

static int sync_files(struct git_pair *pair)
{
    struct git_table *base = &pair->base[BASE_FILES];
    struct git_listing listing = {0};
    const bool failed =
        git_files_list(&listing, &pair->common,
                       WORDS("hooks", "info/attributes", "info/exclude", "shallow")) < 0 ||
        git_files_list(&listing, &pair->own, WORDS("info/sparse-checkout")) < 0;
    AUTO_GIT_TABLE struct git_table files = listing.files, paths = {0};

    if (failed)
        return error_errno(&pair->host.error, "cannot read the hooks in %s", pair->common.path);
    git_table_merge(&paths, &files);
    git_table_merge(&paths, base);
    GIT_TABLE_FOREACH(path, &paths) {
        const char *now = git_table_get(&files, path->name);
        const bool shared = !text_equal(path->name, "info/sparse-checkout");

        if (text_ends(path->name, ".sample") || text_equal(now, git_table_get(base, path->name)))
            continue;
        if (git_files_copy(shared ? &pair->common : &pair->own, &pair->twin, path->name) == 0)
            git_table_set(base, path->name, now);
        else
            pair->parts[PART_SETTINGS].open = true;
    }
    return 0;
}

int settings_sync(struct git_pair *pair)
{
    if (settings_signature(pair) != pair->config_signature) {
        if (settings_load(pair) < 0)
            return -1;
    } else if (pair->pass != PASS_LAUNCH) {
        policy_add_repository(pair->options->policy, pair->host.folder, pair->host.common_dir,
                              &pair->config);
    }
    if (keep_copy(pair) < 0)
        return -1;
    if (!pair_takes_in(pair))
        return 0;
    return sync_files(pair) < 0 ? -1 : sync_config(pair);
}
