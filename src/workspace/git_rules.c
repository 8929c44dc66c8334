#include "workspace/git_rules.h"

#include <string.h>

#include "base/text.h"
#include "workspace/git_url.h"

/* clang-format off */
static const char *const harmless_keys[] = {
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
    "core.ignorecase", "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol",
    "core.safecrlf", "core.whitespace", "core.quotepath", "core.abbrev", "core.commentchar",
    "core.compression", "core.untrackedcache", "core.preloadindex", "core.sparsecheckout*",
    "core.commitgraph", "core.multipackindex", "core.longpaths", "core.trustctime",
    "extensions.objectformat", "extensions.worktreeconfig", "extensions.relativeworktrees",
    "extensions.refstorage", "user.name", "user.email", "user.useconfigonly", "user.signingkey",
    "author.*", "committer.*", "advice.*", "color.*", "column.*", "i18n.*", "index.*", "log.date",
    "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.*-merge-base",
    "branch.*.github-pr-*", "branch.autosetup*", "branch.sort", "tag.sort", "tag.gpgsign",
    "remote.*.fetch", "remote.*.tagopt", "remote.*.prune", "remote.*.gh-resolved",
    "remote.*.promisor", "remote.*.partialclonefilter", "submodule.*.active", "submodule.active",
    "submodule.*.branch", "submodule.*.ignore", "pull.rebase", "pull.ff", "merge.ff",
    "merge.conflictstyle", "rebase.auto*", "rerere.*", "fetch.prune*", "push.default",
    "push.autosetupremote", "push.followtags", "commit.gpgsign", "commit.verbose", "status.*",
    "diff.algorithm", "diff.renames", "diff.colormoved", "init.defaultbranch", "gc.auto",
    "maintenance.auto", "maintenance.strategy", "feature.*", "lfs.repositoryformatversion",
    "lfs.*.access", "lfs.*.locksverify", "gui.geometry", "gui.wmstate", NULL,
};

static const char *const unasked_keys[] = {
    "core.fsmonitor", "core.hookspath", "core.worktree", "core.sshcommand", "core.gitproxy",
    "core.askpass", "core.alternaterefscommand", "include.path", "includeif.*.path", "filter.*",
    "hook.*", "diff.external", "diff.*.textconv", "diff.*.command", "remote.*.uploadpack",
    "remote.*.vcs", "protocol.*", NULL,
};

/* Git's own sections, and those of tools that it starts. Git ignores any other. */
static const char *const acting_keys[] = {
    "alias.*", "am.*", "browser.*", "bundle.*", "clone.*", "commit.*", "core.*", "credential*",
    "diff*", "extensions.*", "fetch.*", "format.*", "gc.*", "gpg.*", "gui*", "help.*", "http.*",
    "imap.*", "init.*", "instaweb.*", "interactive.*", "lfs.*", "log.*", "maintenance.*", "man.*",
    "merge*", "pager.*", "pull.*", "push.*", "rebase.*", "receive.*", "remote*", "branch.*",
    "safe.*", "sendemail.*", "sequence.*", "ssh.*", "submodule.*", "tar.*", "trailer.*",
    "transfer.*", "upload*", "url.*", "web.*", "annex.*", "delta.*", "tig.*", "svn*", NULL,
};
/* clang-format on */

static bool is_among(const char *key, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (git_config_key_is(key, *patterns))
            return true;
    }
    return false;
}

bool git_rules_is_include(const struct git_setting *setting)
{
    return is_among(setting->key, WORDS("include.path", "includeif.*.path"));
}

bool git_rules_is_remote_url(const struct git_setting *setting)
{
    return is_among(setting->key, WORDS("remote.*.url", "remote.*.pushurl"));
}

/* Git takes a name that is no remote for a folder, and a push runs that folder's hooks. */
static bool names_remote(const struct git_config *config, const char *name)
{
    AUTO_FREE char *key = xasprintf("remote.%s.url", name);

    return text_equal(name, ".") || git_config_get(config, key);
}

/* A section without a URL makes `git fetch --all`, or a missing object, fetch from that folder. */
static bool is_of_folder(const struct git_config *config, const char *key)
{
    if (!git_config_key_is(key, "remote.*.*"))
        return false;
    AUTO_FREE char *url = xasprintf("%.*s.url", (int)(strrchr(key, '.') - key), key);
    return !git_config_get(config, url);
}

static bool is_switch(const char *value)
{
    return text_in(value, WORDS("true", "false", "yes", "no", "on", "off", "0", "1"));
}

/* A word or a number, which no tool could take for a path or for a command with arguments. */
static bool is_plain_word(const char *value)
{
    return !value[strspn(value,
                         "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")];
}

static bool is_stock_lfs(const struct git_setting *setting)
{
    return text_starts(setting->key, "filter.lfs.") &&
           text_in(setting->value, WORDS("git-lfs clean -- %f", "git-lfs smudge -- %f",
                                         "git-lfs filter-process", "true"));
}

static bool is_harmless(const struct git_config *config, const struct git_setting *setting)
{
    const char *key = setting->key, *value = setting->value;

    if (is_of_folder(config, key))
        return false;
    if (git_rules_is_remote_url(setting) || git_config_key_is(key, "submodule.*.url"))
        return git_url_is_network(value);
    if (is_among(key, WORDS("branch.*.remote", "branch.*.pushremote", "remote.pushdefault")))
        return names_remote(config, value);
    if (text_equal(key, "core.fsmonitor"))
        return is_switch(value);
    if (is_among(key, harmless_keys) || is_stock_lfs(setting))
        return true;
    return !is_among(key, unasked_keys) && !is_among(key, acting_keys) && is_plain_word(value);
}

enum git_risk git_rules_risk(const struct git_config *config, const struct git_setting *setting)
{
    if (is_harmless(config, setting))
        return GIT_HARMLESS;
    return is_among(setting->key, unasked_keys) ? GIT_RUNS_UNASKED : GIT_RUNS_ON_REQUEST;
}
