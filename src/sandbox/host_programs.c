#include "sandbox/host_programs.h"

#include <stdlib.h>

#include "base/path.h"

static bool is_in(const char *path, const char *workspace)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return path_below(path, workspace) || (real && path_below(real, workspace));
}

/* An active virtual environment puts REPO/.venv/bin first. */
static void trim_search_path(const char *workspace)
{
    const char *path = getenv("PATH");
    AUTO_STRV struct strv folders = {0};

    strv_split(&folders, path ? path : "", ":");
    for (size_t i = folders.count; i-- > 0;) {
        if (folders.items[i][0] != '/' || is_in(folders.items[i], workspace))
            strv_remove_at(&folders, i);
    }
    AUTO_FREE char *trimmed = strv_join(&folders, ":");
    setenv("PATH", folders.count ? trimmed : "/usr/bin:/bin", true);
}

/* Commands run in "/", so only an absolute word can name the workspace. */
static int check_command(const struct strv *command, const char *key, const char *workspace,
                         struct error *error)
{
    STRV_FOREACH(word, command) {
        if (*word == '/' && is_in(word, workspace))
            return error_set(error,
                             "%s would run on the host with %s, which the sandbox can change; "
                             "move it out of the workspace",
                             key, word);
    }
    return 0;
}

int host_programs_secure(const struct config *config, const char *workspace, struct error *error)
{
    trim_search_path(workspace);
    for (size_t i = 0; i < config->credentials.count; i++) {
        if (check_command(&config->credentials.items[i].source.command, "credentials", workspace,
                          error) < 0)
            return -1;
    }
    if (check_command(&config->git.read_token.command, "git.read_token", workspace, error) < 0 ||
        check_command(&config->git.write_token.command, "git.write_token", workspace, error) < 0)
        return -1;
    return check_command(&config->monitor.command, "monitor.command", workspace, error);
}
