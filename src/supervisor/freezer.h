/*
 * Pausing and resuming. The engine does both, and takes its time, so the exec that led to a pause
 * gets no verdict until the sandbox is frozen. Nothing that is started meanwhile can run either,
 * since init takes one exec at a time.
 */
#ifndef SUPERVISOR_FREEZER_H
#define SUPERVISOR_FREEZER_H

#include "session/control_verb.h"
#include "supervisor/supervisor.h"

/* As session_pause() and session_freezer(). */
void freezer_pause(struct supervisor *supervisor, const char *reason);
enum freezer_state freezer_state(const struct supervisor *supervisor);
/* The verb "resume". */
int freezer_resume(struct supervisor *supervisor, struct control_call *call, struct error *error);

/* Answers the exec that init holds: with 0, or with the errno value by which it is to fail. */
void freezer_send_verdict(struct supervisor *supervisor, int verdict);
/* Ends a session whose work is done, though not while a pause has yet to take, or to be lifted. */
void freezer_complete(struct supervisor *supervisor);

#endif
