/*
 * A private Unix socket that leads to an engine at an ssh:// or tcp:// address, and the process
 * behind it. libcurl, the streams, Docker's client and the dev container CLI all use it as they
 * would a local engine's, and so share one sign-in.
 *
 * The process has no terminal. It outlives its maker for as long as anybody holds the lifeline, as
 * a supervisor that was forked does. However the last holder ends, the bridge lets what is under
 * way drain, and then removes all that it has made.
 */
#ifndef ENGINE_BRIDGE_H
#define ENGINE_BRIDGE_H

#include "base/error.h"
#include "base/strv.h"

struct engine_endpoint;

/* The HTTP status with which the bridge answers in place of an engine that it cannot reach. */
#define BRIDGE_UNREACHABLE 599

/*
 * Where the sockets of all bridges lie, for the caller to free; NULL if no folder will do. Whoever
 * reaches them has the engine, and with ssh's the user's account there, so no sandbox may mount it.
 * That rules out /tmp, which people do mount.
 */
char *bridge_parent_folder(void);
/*
 * Returns the lifeline, and the socket's path for the caller to free. It forks, so the caller must
 * have one thread. ssh may ask the user something meanwhile, and never afterwards.
 */
int bridge_open(const struct engine_endpoint *endpoint, const struct strv *untrusted,
                char **socket_path, struct error *error);

#endif
