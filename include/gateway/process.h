/*
 * The gateway process, which is confined. The listener hands each connection to `dns`, `tunnel` or
 * `http`. These call down into `tls`, `upstream` and `core`, and hear back by callbacks. All of
 * that runs only here; feature.c and `supervisor` run only in the supervisor. Both use
 * `policy`, below which lie `credentials` and `parse`.
 */
#ifndef GATEWAY_PROCESS_H
#define GATEWAY_PROCESS_H

#include "base/error.h"

/* Serves the supervisor at GATEWAY_SOCKET_FD until told to stop. Returns only on failure. */
int gateway_process_run(struct error *error);

#endif
