#include "sandbox/workspace.h"

int workspace_plan(const struct project *project, const struct config *config, struct spec *spec,
                   struct error *error)
{
    if (project->url || config->workspace.clone)
        return error_set(error, "a private clone is not supported; name a folder, without --clone");
    spec_mount(spec, MOUNT_BIND, project->work_tree, project->inside_root, false);
    return 0;
}

static int open_workspace(struct session *session, struct error *error)
{
    const struct project *project = session->project;

    if (!project)
        return 0;
    if (project->git_name)
        session_git_config(session, "user.name", project->git_name);
    if (project->git_email)
        session_git_config(session, "user.email", project->git_email);
    session_git_config(session, "safe.directory", "*");
    session_git_config(session, "push.default", "current");
    return workspace_plan(project, session->config, &session->spec, error);
}

const struct session_part workspace_part = {.open = open_workspace};
