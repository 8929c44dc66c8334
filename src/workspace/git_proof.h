/*
 * The sandbox can overwrite the files of old objects, and git reads most of them without comparing
 * contents and name. This does, for those that a verdict rests on.
 */
#ifndef WORKSPACE_GIT_PROOF_H
#define WORKSPACE_GIT_PROOF_H

#include "workspace/git_view.h"

/* Start from {0}. */
struct git_proof {
    struct strv history; /* the launch's tags, then its commits, each after one that names it */
    size_t proven;       /* how many of them */
};

/* Whether the refs of the launch truly lead to `commit`. False for one that lies too far back. */
bool git_proof_of_history(struct git_proof *proof, struct git_view *view, const char *commit);
/* Whether the commits, and their objects on the way to `path`, are what their names say. */
bool git_proof_of_path(struct git_view *view, const char *const *commits, const char *path);
void git_proof_free(struct git_proof *proof);

#endif
