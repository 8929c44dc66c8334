/*
 * `run URL` has no folder of the user's, so it gets one of ours: a checkout in the project's state
 * folder, whose refs are those of repository.git beside it. The session is a --clone of that.
 */
#ifndef WORKSPACE_URL_CHECKOUT_H
#define WORKSPACE_URL_CHECKOUT_H

#include "base/error.h"
#include "session/project.h"

/*
 * Clones or fetches with the user's own git access, and sets the project's `work_tree`, git folders
 * and git settings. Returns a lock, to close once the checkout has been copied; or -1.
 */
int url_checkout_update(struct project *project, struct error *error);

#endif
