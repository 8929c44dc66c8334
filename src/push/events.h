/* The push gate's events. */
#ifndef PUSH_EVENTS_H
#define PUSH_EVENTS_H

#include "push/request.h"

/* These return false if the request must not go ahead. */
bool push_event_record(const struct gate_request *request, const char *result, const char *reason);
/* The same, with a command by which the user can make up for it. */
bool push_event_record_missed(const struct gate_request *request, const char *result,
                              const char *reason);
/* Records what the host made of a write; a status of 0 stands for no answer. */
void push_event_record_outcome(const struct gate_request *request, int status, const char *reply,
                               size_t length);

#endif
