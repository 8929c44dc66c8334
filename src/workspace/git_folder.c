#include "workspace/git_folder.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git.h"
#include "workspace/git_config.h"
#include "workspace/git_index.h"

#define CLAIM "worktree = "

size_t git_folder_hash_size(const struct tree *tree, const char *git_dir, size_t usual)
{
    AUTO_FREE char *commondir = path_join(git_dir, "commondir");
    AUTO_FREE char *named =
        path_normalize(git_dir, tree_has(tree, commondir) ? "../../config" : "config");
    AUTO_FREE char *path = tree_follow(tree, named, NULL);
    AUTO_ITEM struct item file = {0};
    AUTO_GIT_CONFIG struct git_config config = {0};
    struct error ignored;

    if (!path)
        return usual;
    if (!item_read(&file, tree, path, ITEM_SIZE_MAX))
        return GIT_SHA1_SIZE;
    /* Most name no format, which spares running git on them. */
    const char *text = buf_text(&file.data);
    if (strcasestr(text, "objectformat") || strlen(text) != file.data.length)
        git_config_parse(&config, &file.data, &ignored);
    const char *version = git_config_get(&config, "core.repositoryformatversion");
    return version && strtol(version, NULL, 0) == 1 &&
                   text_equal(git_config_get(&config, "extensions.objectformat"), "sha256")
               ? GIT_SHA256_SIZE
               : GIT_SHA1_SIZE;
}

static bool has_open_folder(const struct tree *tree, const char *git_dir, const char *name)
{
    AUTO_FREE char *path = path_join(git_dir, name);
    struct stat status;

    return tree_stat(tree, path, &status) == 0 && S_ISDIR(status.st_mode) &&
           (status.st_mode & S_IXUSR);
}

bool git_folder_is_sound(const struct tree *tree, const char *git_dir)
{
    AUTO_FREE char *path = path_join(git_dir, "HEAD");
    AUTO_ITEM struct item head = {0};

    if (!item_read(&head, tree, path, ITEM_SIZE_MAX) || !S_ISREG(head.mode))
        return false;
    const char *text = buf_text(&head.data);
    AUTO_FREE char *line = xstrndup(text, strcspn(text, "\n"));
    return (text_starts(line, "ref: refs/") || git_is_object_name(line)) &&
           has_open_folder(tree, git_dir, "objects") && has_open_folder(tree, git_dir, "refs");
}

void git_folder_list_claims(const struct item *config, struct strv *claims)
{
    for (const char *rest = config ? buf_text(&config->data) : ""; (rest = strstr(rest, CLAIM));) {
        rest += strlen(CLAIM);
        rest += *rest == '"';
        const size_t length = strcspn(rest, "\"\\\n");
        strv_add_owned(claims, xstrndup(rest, length));
        rest += length;
    }
}
