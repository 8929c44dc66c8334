#include "workspace/feature.h"

static int open_workspace(void *state, struct session *session, struct error *error)
{
    const struct project *project = session->project;

    (void)state, (void)error;
    if (project)
        spec_mount(&session->spec, MOUNT_BIND, project->work_tree, project->inside_root, false);
    return 0;
}

const struct feature workspace_feature = {.state_size = 1, .open = open_workspace};
