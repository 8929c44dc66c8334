/* The child that parses the stream. Its stdin is the mux's control socket, its stdout the root. */
#ifndef REMOTE_MUX_PROCESS_H
#define REMOTE_MUX_PROCESS_H

#include "base/error.h"

/* Returns only if the process cannot be confined. */
int mux_process_run(struct error *error);

#endif
