/* Does, at the next run, what a project's killed sessions left undone in their workspaces. */
#ifndef WORKSPACE_RECOVERY_H
#define WORKSPACE_RECOVERY_H

#include "workspace/guard.h"

/* Call it in the launch turn; see baseline.h. What is set aside is reported through the guard. */
int workspace_recover(struct workspace_guard *guard, struct error *error);

#endif
