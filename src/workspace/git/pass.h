/* One pass over a pair. It runs git only for the parts whose files have changed on either side. */
#ifndef WORKSPACE_GIT_PASS_H
#define WORKSPACE_GIT_PASS_H

#include "workspace/git/pair.h"

/* Finds the user's git folders. */
bool pass_locate(struct git_pair *pair);
/* The same, and reads the settings, until it has. Returns pair->ready. */
bool pass_prepare(struct git_pair *pair);
int pass_run(struct git_pair *pair, enum pass pass, struct git_progress *progress);

#endif
