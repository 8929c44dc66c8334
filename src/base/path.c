#include "base/path.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/strv.h"
#include "base/text.h"

char *path_join(const char *folder, const char *name)
{
    if (text_is_empty(name))
        return xstrdup(folder);
    return xasprintf("%s%s%s", folder, !*folder || text_ends(folder, "/") ? "" : "/", name);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return xstrdup(".");
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);

    if (!rest || !*rest || text_ends(folder, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

char *path_normalize(const char *base, const char *path)
{
    AUTO_STRV struct strv parts = {0};
    struct buf result = {0};

    if (*path != '/')
        strv_split(&parts, base, "/");
    strv_split(&parts, path, "/");
    STRV_FOREACH(part, &parts) {
        if (text_equal(part, "..")) {
            const char *slash = strrchr(buf_text(&result), '/');
            buf_truncate(&result, slash ? (size_t)(slash - result.data) : 0);
        } else if (!text_equal(part, ".")) {
            buf_add_char(&result, '/');
            buf_add_text(&result, part);
        }
    }
    if (result.length == 0)
        buf_add_char(&result, '/');
    return buf_take(&result);
}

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
