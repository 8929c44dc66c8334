#include "workspace/remotes.h"

#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"

static char *mark_path(const char *file, const char *url)
{
    AUTO_FREE char *pair = xasprintf("%s\n%s", file, url);
    AUTO_FREE char *name = xasprintf("doubted-remotes/%s", digest_sha256(pair, strlen(pair)).hex);

    return path_state(name);
}

int remotes_doubt(const char *file, const char *url)
{
    AUTO_FREE char *path = mark_path(file, url);
    AUTO_FREE char *folder = path_parent(path);
    struct error ignored;

    if (file_make_folders(folder, S_IRWXU, &ignored) < 0)
        return -1;
    return file_write(path, "", 0, S_IRUSR | S_IWUSR, &ignored);
}

bool remotes_is_doubted(const char *file, const char *url)
{
    AUTO_FREE char *path = mark_path(file, url);

    return file_exists(path);
}
