/* The monitor's place in a session: it judges each event, and carries out the responses. */
#ifndef MONITOR_FEATURE_H
#define MONITOR_FEATURE_H

#include "session/session.h"

extern const struct session_part oversight_part;

/*
 * Sees an event before it is redacted and journalled, and may raise its level. Returns NULL, or an
 * array of `alert` events for the caller to free.
 */
cJSON *oversight_judge(struct session *session, cJSON *event);
/* Notifies, pauses or stops for an alert that the journal now holds. */
void oversight_respond(struct session *session, const cJSON *alert);
/* Tells the user by every means that they chose, whatever the responses are. Never waits. */
void oversight_notify(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* The last step, between the seal and journal_free(): sends the final hash, if any, and frees all.
 */
void oversight_finish(struct session *session, const char *final_hash);

#endif
