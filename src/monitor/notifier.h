/*
 * Carries notices to the desktop, the webhook and the user's command. Each delivery is a child
 * process, so none can hold the session up, and a burst of notices goes out as one.
 */
#ifndef MONITOR_NOTIFIER_H
#define MONITOR_NOTIFIER_H

#include "session/session.h"

struct notifier;

/* Keeps the session. */
struct notifier *notifier_new(struct session *session);
/* Takes any text. An urgent line is not crowded out by the others. */
void notifier_add(struct notifier *notifier, const char *line, bool urgent);
/* Sends what is pending, and `webhook_line` (or NULL) to the webhook alone; then frees. */
void notifier_finish(struct notifier *notifier, const char *webhook_line);

#endif
