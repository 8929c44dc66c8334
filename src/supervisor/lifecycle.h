/* How a session moves through its states, and the way of each event, which can end it. */
#ifndef SUPERVISOR_LIFECYCLE_H
#define SUPERVISOR_LIFECYCLE_H

#include "supervisor/supervisor.h"

/* To a later state, short of SESSION_ENDING or past it. Does nothing if it is that far already. */
void lifecycle_advance(struct supervisor *supervisor, enum session_state state);
/* Whether the launch succeeded, whatever has happened since. */
bool lifecycle_has_started(const struct supervisor *supervisor);

/* Notes why it ends, unless a weightier cause is known. Not for those with a `reason`. */
void lifecycle_set_cause(struct supervisor *supervisor, enum end_cause cause);
/*
 * Lets nothing more out, though the sandbox has sent it already. The services' end and a remote
 * sandbox's files can take long, so this does not wait for the features to close.
 */
void lifecycle_cut_off(struct supervisor *supervisor);
/* To SESSION_ENDING: lets init exit, which ends everything inside, and cuts the sandbox off. */
void lifecycle_hang_up(struct supervisor *supervisor);
/* After that, and before the features close: records the execs that ran ahead and came late. */
void lifecycle_take_last_reports(struct supervisor *supervisor);
/* Hangs up because nothing is left to run, so the connections may still drain. */
void lifecycle_complete(struct supervisor *supervisor);
/* As session_stop(). */
void lifecycle_stop(struct supervisor *supervisor, int status, const char *reason);
/* The same, because the engine has stopped the container, or has hung up on us. */
void lifecycle_blame_engine(struct supervisor *supervisor);
/* As session_wind_down(). */
void lifecycle_wind_down(struct supervisor *supervisor, int status, const char *reason);
/* Stops waiting for the command that was asked to end. */
void lifecycle_insist(struct supervisor *supervisor);
/* Passes a signal on; with a grace period, stops the sandbox if it has not ended by then. */
void lifecycle_signal(struct supervisor *supervisor, int signal, int64_t grace_ms);

/* Asks the engine, without waiting. `handler` gets the supervisor, and may be NULL. */
void lifecycle_act(struct supervisor *supervisor, enum remote_action action,
                   engine_handler *handler);

/* As session_record(). */
bool lifecycle_record(struct supervisor *supervisor, cJSON *event);

#endif
