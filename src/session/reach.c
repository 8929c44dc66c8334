#include "session/reach.h"

#include "base/search_path.h"

/* The workspace is not mounted, but the sandbox has a copy, whose changes arrive there at once. */
void reach_list(const struct spec *spec, const struct project *project, enum reach_access access,
                struct strv *folders)
{
    if (project && project->work_tree)
        strv_add(folders, project->work_tree);
    spec_list_bound(spec, access == REACH_WRITE, folders);
}

bool reach_includes(const struct session *session, const char *path, enum reach_access access)
{
    AUTO_STRV struct strv folders = {0};

    reach_list(&session->spec, session->project, access, &folders);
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

    reach_list(&session->spec, session->project, REACH_WRITE, &folders);
    char *program = search_path_find(name, &folders);
    if (program)
        return program;

    AUTO_FREE char *passed_over = search_path_find_any(name);
    if (!passed_over || reach_check_program(session, passed_over, error) == 0)
        error_set(error, "%s is not on PATH; install it, or give its whole path", name);
    return NULL;
}
