#include "workspace/sweep_references.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git_rules.h"

static void note_script(struct sweep *sweep, const char *path)
{
    AUTO_FREE char *target = tree_follow(sweep->tree, path, NULL);
    struct stat status;

    if (target && tree_stat(sweep->tree, target, &status) == 0 && S_ISREG(status.st_mode))
        strv_add_unique(&sweep->referenced, path);
}

static void note_scripts(struct sweep *sweep, const char *command, const char *work_tree)
{
    AUTO_STRV struct strv words = {0};

    strv_split(&words, command, " \t\n!;&|\"'");
    STRV_FOREACH(word, &words) {
        AUTO_FREE char *path = path_expand(work_tree, word);
        if (strchr(word, '/') || text_ends(word, ".sh") || text_ends(word, ".py"))
            note_script(sweep, path);
    }
}

static void note_remote(struct sweep *sweep, const char *key, const char *work_tree)
{
    const char *name = text_after(key, "remote.");
    AUTO_FREE char *plain = xstrndup(name, (size_t)(strrchr(name, '.') - name));
    AUTO_FREE char *path = path_normalize(work_tree, plain);
    AUTO_FREE char *bare = xasprintf("%s.git", path);

    strv_add_unique(&sweep->baseline->remote_paths, path);
    strv_add_unique(&sweep->baseline->remote_paths, bare);
}

void sweep_references_learn(struct sweep *sweep, const struct git_config *config, const char *file,
                            const char *work_tree)
{
    note_remote(sweep, "remote.origin.url", work_tree); /* git's default, if there is none */
    for (size_t i = 0; i < config->count; i++) {
        const struct git_setting *setting = &config->items[i];
        const bool is_include = git_rules_is_include(setting);
        AUTO_FREE char *folder = path_parent(*setting->file ? setting->file : file);
        AUTO_FREE char *path = path_expand(is_include ? folder : work_tree, setting->value);

        if (git_rules_is_remote_url(setting))
            note_remote(sweep, setting->key, work_tree);
        if (is_include) {
            if (tree_root_of(sweep->tree, path))
                strv_add_unique(&sweep->baseline->includes, path);
        } else if (text_equal(setting->key, "core.hookspath")) {
            strv_add_unique(&sweep->baseline->hook_dirs, path);
        } else if (git_rules_risk(config, setting) != GIT_HARMLESS &&
                   !text_in(setting->key, WORDS("commit.template", "core.excludesfile",
                                                "core.attributesfile", "blame.ignorerevsfile"))) {
            note_scripts(sweep, setting->value, work_tree);
        }
    }
}

void sweep_references_learn_file(struct sweep *sweep, const struct item *file, const char *named)
{
    const char *text = buf_text(&file->data);
    AUTO_GIT_CONFIG struct git_config config = {0};
    struct error ignored;

    /* Most name nothing, which spares running git on them. */
    if ((!strcasestr(text, "include") && !strcasestr(text, "hookspath")) ||
        git_config_parse(&config, &file->data, &ignored) < 0)
        return;
    AUTO_FREE char *git_dir = path_parent(named);
    const char *claimed = git_config_get(&config, "core.worktree");
    AUTO_FREE char *work_tree = path_normalize(git_dir, claimed ? claimed : "..");
    sweep_references_learn(sweep, &config, named, work_tree);
}
