/*
 * How `ps`, `approve`, `allow` and the like reach a live session: one JSON request and one reply
 * over a socket in the session's private folder.
 */
#ifndef SUPERVISOR_CONTROL_H
#define SUPERVISOR_CONTROL_H

#include <event2/event.h>

#include "base/error.h"
#include "base/json.h"

#define CONTROL_SOCKET "control"

struct control;

/* Fills `reply` and returns 0, or -1 with an error that the caller's terminal shows. */
typedef int control_handler(void *context, const cJSON *request, cJSON *reply, struct error *error);

struct control *control_open(struct event_base *loop, const char *folder, struct error *error);
void control_free(struct control *control);
/* Handlers of one verb run in the order they were added, until one fails. Keeps `verb`. */
void control_on(struct control *control, const char *verb, control_handler *handler, void *context);
/* Removes the handlers that were added with this context. */
void control_forget(struct control *control, const void *context);

/* In a handler: the descriptor that came with the request, or -1. It is then the caller's. */
int control_take_fd(struct control *control);

/* The "status" reply of each live session, oldest first: id, name, repository, started, state. */
cJSON *control_list(void);
/*
 * The id of the live session that `wanted` (an id, part of one, or a name) means. For NULL it is
 * the only one of the repository that the user stands in, else the only one. The caller frees it.
 */
char *control_choose(const char *wanted, struct error *error);
/* `request` may be NULL. The caller frees the reply. */
cJSON *control_call(const char *id, const char *verb, const cJSON *request, struct error *error);
/* The same, with a copy of a descriptor. */
cJSON *control_call_with_fd(const char *id, const char *verb, const cJSON *request, int fd,
                            struct error *error);

#endif
