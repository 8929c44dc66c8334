#include "monitor/decoys.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    SECRET_DIGITS = 36
};

/*
 * No tool looks for the second file, and git uses the first only for a host that cannot exist.
 * Both lie at the top of the home, where the sandbox cannot move what they are mounted on.
 */
static const struct decoy_file {
    const char *name;
    const char *before; /* the secret */
    const char *after;
} decoy_files[] = {
    {".git-credentials", "https://deploy:ghp_", "@git.corp.internal\n"},
    {".aws-credentials", "[production]\nregion = us-east-1\naws_secret_access_key = Qx7/", "\n"},
};

/*
 * Makes an empty file to mount on, since the engine would follow a link there, or leave a file of
 * root's. Returns 0 if a real file has the name, which then stays in view, and is watched.
 */
static int make_mount_point(int home, const char *name)
{
    struct stat status;

    if (fstatat(home, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!S_ISLNK(status.st_mode))
            return S_ISREG(status.st_mode) && status.st_size == 0;
        if (unlinkat(home, name, 0) < 0 && errno != ENOENT)
            return -1;
    }
    return mknodat(home, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST ? 1 : -1;
}

static int plant(struct session *session, int home, const char *folder,
                 const struct decoy_file *file, const char *secret, struct error *error)
{
    AUTO_FREE char *target = path_join(INSIDE_HOME, file->name);
    AUTO_FREE char *source = path_join(folder, file->name);
    AUTO_FREE char *text = xasprintf("%s%s%s", file->before, secret, file->after);
    const int vacant =
        spec_mount_at(&session->spec, target) ? 0 : make_mount_point(home, file->name);

    if (vacant < 0)
        return error_errno(error, "cannot create %s in %s", file->name, session->project->home);
    if (!vacant)
        return 0;
    if (file_write_scratch(source, text, strlen(text), 0644, error) < 0)
        return -1;
    spec_mount(&session->spec, MOUNT_BIND, source, target, true);
    return 1;
}

int decoys_plant(struct session *session, const char *folder, struct error *error)
{
    const struct mount *mounted = spec_mount_at(&session->spec, INSIDE_HOME);
    const struct digest secret = digest_random(SECRET_DIGITS);
    int count = 0;

    /* A home that the user brought is not ours to add files to. */
    if (!session->project || !mounted || !text_equal(mounted->source, session->project->home))
        return 0;
    AUTO_CLOSE int home = open(mounted->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (home < 0)
        return error_errno(error, "cannot open %s", mounted->source);
    if (file_make_scratch_folders(folder, 0700, error) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_SIZE(decoy_files); i++) {
        const int planted = plant(session, home, folder, &decoy_files[i], secret.hex, error);

        if (planted < 0)
            return -1;
        count += planted;
    }
    if (count > 0)
        strv_add(&session->decoys, secret.hex);
    return count;
}
