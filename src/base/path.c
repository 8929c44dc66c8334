#include "base/path.h"

#include <string.h>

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
