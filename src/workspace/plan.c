#include "workspace/plan.h"

#include "workspace/survey.h"

int workspace_plan(const struct project *project, const struct config *config, struct spec *spec,
                   struct error *error)
{
    AUTO_BASELINE struct baseline baseline = {.lock = -1};
    AUTO_TREE struct tree tree = {0};
    AUTO_SNAPSHOT struct snapshot hidden = {0};
    struct sweep sweep = {.baseline = &baseline, .tree = &tree};
    const struct workspace_mounts mounts = {project, config, NULL, spec, &tree, &baseline, &hidden};

    if (project->url || config->workspace.clone)
        return error_set(error, "only `run` can make a private clone; clone it yourself, and name "
                                "that folder");
    if (workspace_survey_begin(project, &baseline, &tree, error) < 0)
        return -1;
    const int result = workspace_survey_mounts(&mounts, &sweep, error);
    sweep_free(&sweep);
    return result;
}
