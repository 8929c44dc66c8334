/* Carries out what reconcile() says for each pending node, as far as phase and time allow. */
#ifndef WORKSPACE_SYNC_PROPAGATE_H
#define WORKSPACE_SYNC_PROPAGATE_H

#include "workspace/sync/state.h"

void propagate_pending(struct sync *sync);

#endif
