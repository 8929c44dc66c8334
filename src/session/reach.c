#include "session/reach.h"

#include <stdlib.h>

#include "base/search_path.h"

/* A folder may itself be named by way of a link. */
static void add_spellings(struct strv *folders, const char *folder)
{
    AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;

    if (folder)
        strv_add_unique(folders, folder);
    if (real)
        strv_add_unique(folders, real);
}

/* The workspace is not mounted, but the sandbox has a copy, whose changes arrive there at once. */
static void list_folders(const struct session *session, enum reach_access access,
                         struct strv *folders)
{
    if (session->project) {
        add_spellings(folders, session->project->root);
        add_spellings(folders, session->project->work_tree);
    }
    for (size_t i = 0; i < session->spec.mount_count; i++) {
        const struct mount *mount = &session->spec.mounts[i];

        if (mount->kind == MOUNT_BIND && (access == REACH_READ || !mount->read_only))
            add_spellings(folders, mount->source);
    }
}

bool reach_includes(const struct session *session, const char *path, enum reach_access access)
{
    AUTO_STRV struct strv folders = {0};

    list_folders(session, access, &folders);
    return !search_path_is_trusted(path, &folders);
}

int reach_check_program(const struct session *session, const char *path, struct error *error)
{
    if (!reach_includes(session, path, REACH_WRITE))
        return 0;
    return error_set(error,
                     "the host would run %s, which the sandbox can change; move it out of the "
                     "workspace and of writable mounts",
                     path);
}

char *reach_find_safe_program(const struct session *session, const char *name, struct error *error)
{
    AUTO_STRV struct strv folders = {0};

    list_folders(session, REACH_WRITE, &folders);
    char *program = search_path_find(name, &folders);
    if (program)
        return program;

    AUTO_FREE char *passed_over = search_path_find(name, &(struct strv){0});
    if (!passed_over || reach_check_program(session, passed_over, error) == 0)
        error_set(error, "%s is not on PATH; install it, or give its whole path", name);
    return NULL;
}
