/*
 * Pausing and resuming. The engine does both, and takes its time, so init is told first. From that
 * message on no program starts, not even the one whose exec led to the pause and whose verdict
 * follows. Init consents once it holds no call that would keep the engine from freezing.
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

/* For WIRE_PAUSED. False if none was due. */
bool freezer_take_consent(struct supervisor *supervisor);
/* Ends a session whose work is done, though not while a pause has yet to take, or to be lifted. */
void freezer_complete(struct supervisor *supervisor);

#endif
