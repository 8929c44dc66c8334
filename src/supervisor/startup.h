/* From a container that has started to a command that runs. */
#ifndef SUPERVISOR_STARTUP_H
#define SUPERVISOR_STARTUP_H

#include "supervisor/supervisor.h"

/* To SESSION_STARTING: tells init what to check and what to open. */
void startup_send_setup(struct supervisor *supervisor);
/* To SESSION_READY, on init's word; SESSION_RUNNING follows from the loop. */
int startup_become_ready(struct supervisor *supervisor, uint32_t ready_flags, struct error *error);

#endif
