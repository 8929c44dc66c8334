/*
 * Opens a service's two streams on a thread, since the engine may be slow to answer. That cannot be
 * done along with the creation, before the loop runs: Podman attaches to a container only once the
 * one whose network it joins has started.
 */
#ifndef SERVICES_ATTACHMENT_H
#define SERVICES_ATTACHMENT_H

#include "engine/engine.h"

struct attachment;

/* NULL if no thread can start. */
struct attachment *attachment_start(const struct engine *engine, const char *container,
                                    struct error *error);
/* Readable once the engine has answered. */
int attachment_descriptor(const struct attachment *attachment);
/* Then: hands over what container_attach() and container_watch() gave. */
int attachment_take(struct attachment *attachment, int *stream, int *watch, struct error *error);
/* At any time, and without waiting for the thread. Accepts NULL. */
void attachment_release(struct attachment *attachment);

#endif
