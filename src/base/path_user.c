/* The paths that depend on the user. Apart from path.c, as a static program cannot look one up. */
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

char *path_expand(const char *base, const char *path)
{
    if (path_below(path, "~"))
        return path_normalize(path_home(), path + 1 + strspn(path + 1, "/"));
    if (base)
        return path_normalize(base, path);
    AUTO_FREE char *here = getcwd(NULL, 0);
    return path_normalize(here ? here : "/", path);
}

const char *path_home(void)
{
    const char *home = getenv("HOME");

    if (home && *home == '/')
        return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "/nonexistent";
}

static char *in_xdg_folder(const char *variable, const char *fallback, const char *name)
{
    const char *set = getenv(variable);
    /* The XDG specification says to ignore a relative value. */
    AUTO_FREE char *root = path_normalize(path_home(), set && *set == '/' ? set : fallback);
    AUTO_FREE char *ours = path_join(root, "claude-sandbox");

    return path_join(ours, name);
}

char *path_config(const char *name)
{
    return in_xdg_folder("XDG_CONFIG_HOME", ".config", name);
}

char *path_state(const char *name)
{
    return in_xdg_folder("XDG_STATE_HOME", ".local/state", name);
}
