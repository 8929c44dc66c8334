/* Calls to the engine from an event loop, which an engine that hangs must not hold up. */
#ifndef ENGINE_ASYNC_H
#define ENGINE_ASYNC_H

#include <event2/event.h>

#include "engine/engine.h"

/* An engine that has not answered by then has failed. */
#define ENGINE_ASYNC_TIMEOUT_S 30

/* Called once, from the loop. `failure` is NULL, or as engine_call() gives it. */
typedef void engine_handler(void *context, const struct error *failure);

/* Until the engine is detached, engine_call() too keeps this loop running while it waits. */
void engine_async_attach(struct engine *engine, struct event_base *loop);
/* Gives up the calls that are still under way, and calls none of their handlers. */
void engine_async_detach(struct engine *engine);

/* `handler` may be NULL. */
void engine_async_call(struct engine_async *async, const struct engine_request *request,
                       engine_handler *handler, void *context);
/* As engine_call(). Not from one of the loop's callbacks. */
int engine_async_await(struct engine_async *async, const struct engine_request *request,
                       cJSON **reply, struct error *error);

#endif
