/* The start-up summary. It claims only what is enforced. */
#ifndef SUPERVISOR_STARTUP_SUMMARY_H
#define SUPERVISOR_STARTUP_SUMMARY_H

#include "session/session.h"

/* Adds the supervisor's own notes to the features'. `ready_flags` are init's. */
void startup_summary_complete(struct session *session, uint32_t ready_flags);
/* With `quiet`, only the warnings. */
void startup_summary_say(const struct session *session, bool quiet);

#endif
