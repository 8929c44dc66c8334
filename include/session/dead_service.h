/* A service's container whose session has died. */
#ifndef SESSION_DEAD_SERVICE_H
#define SESSION_DEAD_SERVICE_H

#include "engine/engine.h"

/* On a service's container and on its volumes: its name. */
#define SERVICE_LABEL "claude-sandbox.service"

/*
 * Waits for it to stop in good order, since removing it would kill it while it saves its data. Its
 * keeper bounds the wait. `container` is from container_find(); any other kind is left alone.
 */
void dead_service_stop(struct engine *engine, const cJSON *container);

#endif
