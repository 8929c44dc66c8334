#include "workspace/plan.h"

int workspace_plan(const struct project *project, const struct config *config, struct spec *spec,
                   struct error *error)
{
    if (project->url || config->workspace.clone)
        return error_set(error, "only `run` can make a private clone; clone it yourself, and name "
                                "that folder");
    spec_mount(spec, MOUNT_BIND, project->work_tree, project->inside_root, false);
    return 0;
}
