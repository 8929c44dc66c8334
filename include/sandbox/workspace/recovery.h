/* Does, at the next run, what a project's killed sessions left undone in their workspaces. */
#ifndef SANDBOX_WORKSPACE_RECOVERY_H
#define SANDBOX_WORKSPACE_RECOVERY_H

#include "sandbox/workspace/guard.h"

/* Call it in the launch turn; see baseline.h. What is set aside is reported through the guard. */
int workspace_recover(struct workspace_guard *guard, struct error *error);

#endif
