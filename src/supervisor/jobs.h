/* The command has exited, and other processes still run: a training job must not die unnamed. */
#ifndef SUPERVISOR_JOBS_H
#define SUPERVISOR_JOBS_H

#include "supervisor/supervisor.h"

/* To SESSION_FINISHING. Takes init's WIRE_JOBS; false if it is malformed. */
bool jobs_begin(struct supervisor *supervisor, struct reader *report);

#endif
