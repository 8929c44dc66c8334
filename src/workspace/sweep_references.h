/*
 * The paths that trusted git settings name: includes, hook folders, scripts and remotes. They go
 * into the baseline and sweep->referenced, so that they are guarded too.
 */
#ifndef WORKSPACE_SWEEP_REFERENCES_H
#define WORKSPACE_SWEEP_REFERENCES_H

#include "workspace/git_config.h"
#include "workspace/sweep.h"

/* `file` stands in for a setting that names none. */
void sweep_references_learn(struct sweep *sweep, const struct git_config *config, const char *file,
                            const char *work_tree);
/* The same for a config file, which git knows by the path `named`. */
void sweep_references_learn_file(struct sweep *sweep, const struct item *file, const char *named);

#endif
