#include "workspace/project.h"

#include <ctype.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/search_path.h"
#include "base/text.h"
#include "workspace/git/config.h"
#include "workspace/git/layout.h"
#include "workspace/git/url.h"

enum {
    KEY_NAME_MAX = 40,
    KEY_DIGITS = 16,
};

static bool is_same_folder(const char *real, const char *other)
{
    AUTO_FREE char *other_real = realpath(other, NULL);

    return text_equal(real, other_real);
}

/* Anyone's home, or a folder that holds the user's: too much to hand over. */
static bool is_too_wide(const char *folder)
{
    AUTO_FREE char *home = realpath(path_home(), NULL);
    struct stat status;

    if (text_in(folder, WORDS("/", "/home", "/root")) || (home && path_below(home, folder)))
        return true;
    const struct passwd *owner = stat(folder, &status) == 0 ? getpwuid(status.st_uid) : NULL;
    return owner && is_same_folder(folder, owner->pw_dir);
}

/* The nearest folder with a `.git`, short of a home or of someone else's folder; else `start`. */
static char *find_root(const char *start, uid_t owner)
{
    AUTO_FREE char *folder = xstrdup(start);
    struct stat status;

    while (stat(folder, &status) == 0 && status.st_uid == owner && !text_equal(folder, "/")) {
        AUTO_FREE char *dot_git = path_join(folder, ".git");
        if (lstat(dot_git, &status) == 0)
            return is_too_wide(folder) ? xstrdup(start) : TAKE(folder);
        AUTO_FREE char *below = TAKE(folder);
        folder = path_parent(below);
    }
    return xstrdup(start);
}

/* The name is for people; the digest tells projects apart. */
static void place_state(struct project *project)
{
    AUTO_FREE char *name = xstrndup(path_name(project->inside_root), KEY_NAME_MAX);
    const struct digest digest = digest_sha256(project->identity, strlen(project->identity));

    for (char *letter = name; *letter; letter++) {
        if (!isalnum((unsigned char)*letter))
            *letter = '-';
    }
    AUTO_FREE char *key = xasprintf("projects/%s-%.*s", name, KEY_DIGITS, digest.hex);
    project->state = path_state(key);
    project->home = path_join(project->state, "home");
}

/* Applies the longest url.BASE.insteadOf that fits, as git does. */
static char *rewrite_url(const struct git_config *config, const char *url)
{
    const struct git_setting *best = NULL;

    for (size_t i = 0; i < config->count; i++) {
        const struct git_setting *rule = &config->items[i];
        if (git_config_key_is(rule->key, "url.*.insteadof") && text_starts(url, rule->value) &&
            (!best || strlen(rule->value) > strlen(best->value)))
            best = rule;
    }
    if (!best)
        return xstrdup(url);
    return xasprintf("%.*s%s", (int)(strlen(best->key) - strlen("url..insteadof")),
                     best->key + strlen("url."), url + strlen(best->value));
}

/* Release 0.1 marked each remote that appeared in a config file while a sandbox could write it. */
static bool is_doubted(const struct git_setting *remote)
{
    AUTO_FREE char *file = realpath(remote->file, NULL);
    AUTO_FREE char *pair = xasprintf("%s\n%s", file ? file : "", remote->value);
    AUTO_FREE char *name = xasprintf("doubted-remotes/%s", digest_sha256(pair, strlen(pair)).hex);
    AUTO_FREE char *mark = path_state(name);

    return file_exists(mark);
}

static void read_settings(struct project *project)
{
    const struct git_config *config = project->git_config;
    struct error ignored;

    /* A host without git, or with broken settings, still gets its sandbox. */
    git_config_free(project->git_config);
    git_config_load(project->git_config, project->git_dir, &ignored);
    alloc_replace(&project->git_name, git_config_get(config, "user.name"));
    alloc_replace(&project->git_email, git_config_get(config, "user.email"));

    strv_free(&project->remotes);
    strv_free(&project->doubted_remotes);
    if (project->url)
        strv_add(&project->remotes, project->identity);
    for (size_t i = 0; project->git_dir && i < config->count; i++) {
        const struct git_setting *setting = &config->items[i];
        if (!git_config_key_is(setting->key, "remote.*.url") &&
            !git_config_key_is(setting->key, "remote.*.pushurl"))
            continue;
        if (is_doubted(setting)) {
            strv_add_unique(&project->doubted_remotes, setting->value);
            continue;
        }
        AUTO_FREE char *rewritten = rewrite_url(config, setting->value);
        strv_add_unique(&project->remotes, setting->value);
        strv_add_unique(&project->remotes, rewritten);
    }
}

static void hand_over(char **slot, char *value)
{
    free(*slot);
    *slot = value;
}

static void read_layout(struct project *project)
{
    struct git_layout layout;
    struct error refusal;
    const bool followed = git_layout_find(&layout, project->work_tree, &refusal) == 0;
    const char *subfolder =
        project->inside_root ? path_below(project->inside_workdir, project->inside_root) : NULL;

    hand_over(&project->inside_workdir, path_join(layout.inside_root, subfolder));
    hand_over(&project->inside_root, layout.inside_root);
    hand_over(&project->inside_git_dir, layout.inside_git_dir);
    hand_over(&project->git_dir, layout.git_dir);
    hand_over(&project->git_common_dir, layout.common_dir);
    alloc_replace(&project->git_refusal, followed ? NULL : refusal.text);
}

void project_read_git(struct project *project)
{
    if (project->work_tree)
        read_layout(project);
    read_settings(project);
}

static void locate_url(struct project *project, const char *url)
{
    AUTO_FREE char *name = git_url_name(url);

    project->url = xstrdup(url);
    project->identity = git_url_without_secret(url);
    project->inside_root = path_join("/workspace", name);
    project->inside_workdir = xstrdup(project->inside_root);
}

/*
 * Before git runs for the first time: an active virtual environment puts .venv/bin on PATH. A
 * folder with neither git nor a past session may be just where the user stands, such as ~/bin.
 */
static void take_off_search_path(const struct project *project)
{
    AUTO_STRV struct strv untrusted = {0};

    if (!project->root || (!project->git_dir && !file_exists(project->state)))
        return;
    strv_add(&untrusted, project->root);
    search_path_trim(&untrusted);
}

static int locate_folder(struct project *project, const char *repo, struct error *error)
{
    AUTO_FREE char *folder = realpath(repo, NULL);
    struct stat status;

    if (!folder || stat(folder, &status) < 0)
        return error_errno(error, "REPO must be a folder or a git URL: %s", repo);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "%s is not a folder; name the project's folder", repo);
    if (is_too_wide(folder))
        return error_set(error,
                         "refusing to share %s: it is, or holds, a home folder; name a project's "
                         "folder instead",
                         folder);
    project->root = find_root(folder, status.st_uid);
    project->identity = xstrdup(project->root);
    project->work_tree = xstrdup(project->root);
    read_layout(project);
    hand_over(&project->inside_workdir,
              path_join(project->inside_root, path_below(folder, project->root)));
    return 0;
}

int project_locate(struct project *project, const char *repo, struct error *error)
{
    *project = (struct project){.git_config = xcalloc(1, sizeof *project->git_config)};
    if (repo && !file_exists(repo) && git_url_is_url(repo))
        locate_url(project, repo);
    else if (locate_folder(project, repo ? repo : ".", error) < 0)
        return -1;
    place_state(project);
    take_off_search_path(project);
    read_settings(project);
    return 0;
}

void project_free(struct project *project)
{
    if (!project)
        return;
    free(project->identity);
    free(project->url);
    free(project->root);
    free(project->work_tree);
    free(project->copy);
    free(project->inside_root);
    free(project->inside_workdir);
    free(project->state);
    free(project->home);
    free(project->git_dir);
    free(project->git_common_dir);
    strv_free(&project->remotes);
    strv_free(&project->doubted_remotes);
    strv_free(&project->lock_files);
    strv_free(&project->doubted_lock_files);
    free(project->git_name);
    free(project->git_email);
    free(project->git_signer.format);
    free(project->git_signer.program);
    free(project->git_signer.key);
    free(project->git_signer.key_command);
    free(project->inside_git_dir);
    free(project->git_refusal);
    if (project->git_config)
        git_config_free(project->git_config);
    free(project->git_config);
    *project = (struct project){0};
}
