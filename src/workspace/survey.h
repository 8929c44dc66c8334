/* The look at a workspace before its sandbox starts, which yields the baseline and the mounts. */
#ifndef WORKSPACE_SURVEY_H
#define WORKSPACE_SURVEY_H

#include "workspace/mounts.h"
#include "workspace/sweep.h"

/* Names the project's folders in the baseline, and opens them. */
int workspace_survey_begin(const struct project *project, struct baseline *baseline,
                           struct tree *tree, struct error *error);
/* Adds every mount, and learns the git metadata with a sweep that has no keeper. */
int workspace_survey_mounts(const struct workspace_mounts *mounts, struct sweep *sweep,
                            struct error *error);
/* Learns the settings files and the refs. */
int workspace_survey_settings(const struct config *config, const struct sweep *sweep,
                              struct error *error);

#endif
