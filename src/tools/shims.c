#include "tools/shims.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/entrypoint.h"
#include "base/asset.h"
#include "base/path.h"
#include "base/text.h"

#define SHIMS_FOLDER "tools"

enum {
    SHARED_MODE = 0755,
    NAMES_MAX = 6,
};

/* Each goes on PATH only where it is of use: scripts tell a distribution by whether apt is there.
 */
static const char *const subfolders[] = {"", "sudo", "apt", "npm", "node", "python", "git", NULL};

static const struct shim {
    const char *file; /* in assets/ */
    const char *names[NAMES_MAX + 1];
} shims[] = {
    {"shim_sudo.sh", {"sudo/sudo"}},
    {"shim_apt.sh",
     {"apt/apt", "apt/apt-get", "apt/apt-cache", "apt/apt-mark", "apt/dpkg", "apt/dpkg-query"}},
    {"shim_npm.sh", {"npm/npm", "npm/npx", "npm/corepack"}},
    {"shim_node.sh", {"node/node", "node/npm", "node/npx"}},
    {"shim_python.sh", {"python/python", "python/python3", "python/pip", "python/pip3"}},
    {.file = "shim_common.sh"},
    {.file = "node_install.py"},
    {.file = "prefix_apt.py"},
    {.file = "prefix_database.py"},
    {.file = "prefix_dpkg.py"},
    {.file = "prefix_relocate.py"},
};

static int share(const struct session *session, const char *folder, const struct shim *shim,
                 struct error *error)
{
    AUTO_FREE char *source = path_join("assets", shim->file);
    AUTO_FREE char *shared = path_join(SHIMS_FOLDER, shim->file);
    AUTO_FREE char *file = path_join(folder, shim->file);
    const struct asset *asset = asset_find(source);

    if (session_share_file(session, shared, asset->data, asset->size, SHARED_MODE, error) < 0)
        return -1;
    for (const char *const *name = shim->names; *name; name++) {
        AUTO_FREE char *path = path_join(folder, *name);
        if (link(file, path) < 0)
            return error_errno(error, "cannot create %s", path);
    }
    return 0;
}

int shims_share(const struct session *session, struct error *error)
{
    AUTO_FREE char *folder = path_join(session->shared_folder, SHIMS_FOLDER);
    AUTO_FREE char *git_hook = entrypoint_git_hook();

    for (const char *const *name = subfolders; *name; name++) {
        AUTO_FREE char *path = path_join(folder, *name);
        if (mkdir(path, SHARED_MODE) < 0 || chmod(path, SHARED_MODE) < 0)
            return error_errno(error, "cannot create %s", path);
    }
    for (size_t i = 0; i < ARRAY_SIZE(shims); i++) {
        if (share(session, folder, &shims[i], error) < 0)
            return -1;
    }
    return session_share_file(session, SHIMS_FOLDER "/git/git", git_hook, strlen(git_hook),
                              SHARED_MODE, error);
}
