#include "base/search_path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/path_trace.h"
#include "base/text.h"

/* Like PATH, it belongs to the whole process. */
static struct strv ever_trimmed;

bool search_path_is_trusted(const char *path, const struct strv *untrusted)
{
    if (*path != '/')
        return false;
    STRV_FOREACH(folder, untrusted) {
        AUTO_FREE char *real = realpath(folder, NULL);

        if (path_reaches(path, folder) ||
            (real && !text_equal(real, folder) && path_reaches(path, real)))
            return false;
    }
    return true;
}

/* Never none, since an empty PATH stands for the current folder. */
static void list_folders(const struct strv *untrusted, struct strv *folders)
{
    const char *path = getenv("PATH");

    strv_split(folders, path ? path : "", ":");
    for (size_t i = folders->count; i-- > 0;) {
        if (!search_path_is_trusted(folders->items[i], untrusted))
            strv_remove_at(folders, i);
    }
    if (folders->count == 0)
        strv_add_all(folders, WORDS("/usr/bin", "/bin"));
}

static char *find(const char *name, const struct strv *untrusted)
{
    AUTO_STRV struct strv folders = {0};

    list_folders(untrusted, &folders);
    STRV_FOREACH(folder, &folders) {
        AUTO_FREE char *path = path_join(folder, name);

        if (access(path, X_OK) == 0 && !file_is_folder(path) &&
            search_path_is_trusted(path, untrusted))
            return TAKE(path);
    }
    return NULL;
}

char *search_path_find(const char *name, const struct strv *untrusted)
{
    AUTO_STRV struct strv all = {0};

    strv_add_all(&all, strv_array(&ever_trimmed));
    STRV_FOREACH(folder, untrusted)
        strv_add_unique(&all, folder);
    return find(name, &all);
}

char *search_path_resolve(const char *name)
{
    return strchr(name, '/') || ever_trimmed.count == 0 ? xstrdup(name) : find(name, &ever_trimmed);
}

char *search_path_find_any(const char *name)
{
    return find(name, &(struct strv){0});
}

static char *trimmed(const struct strv *untrusted)
{
    AUTO_STRV struct strv folders = {0};

    list_folders(untrusted, &folders);
    return strv_join(&folders, ":");
}

void search_path_trim(const struct strv *untrusted)
{
    AUTO_FREE char *path = trimmed(untrusted);

    if (setenv("PATH", path, true) < 0)
        alloc_fail();
    STRV_FOREACH(folder, untrusted)
        strv_add_unique(&ever_trimmed, folder);
}

bool search_path_avoids(const char *path)
{
    return ever_trimmed.count > 0 && !search_path_is_trusted(path, &ever_trimmed);
}

void search_path_environment(const struct strv *untrusted, struct strv *env)
{
    AUTO_FREE char *path = trimmed(untrusted);

    for (char **variable = environ; *variable; variable++) {
        if (!text_starts(*variable, "PATH="))
            strv_add(env, *variable);
    }
    strv_printf(env, "PATH=%s", path);
}
