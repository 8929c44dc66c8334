/* Finds out what REPO stands for. The caller frees the result with project_free(). */
#ifndef WORKSPACE_PROJECT_H
#define WORKSPACE_PROJECT_H

#include "base/error.h"
#include "session/project.h"

/*
 * Changes no file, but takes the project off our PATH, so that no command runs what a sandbox left
 * there. Refuses a home folder and "/". NULL is the working folder.
 */
int project_locate(struct project *project, const char *repo, struct error *error);
/* Reads the git folders, settings, remotes and identity of `work_tree` again. */
void project_read_git(struct project *project);
void project_free(struct project *project);

#endif
