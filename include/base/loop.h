/* Short forms over libevent, for the calls that can fail only for lack of memory. */
#ifndef BASE_LOOP_H
#define BASE_LOOP_H

#include <event2/event.h>
#include <stdint.h>

/* The caller frees these with loop_forget(). */
/* An event that is not pending yet. */
struct event *loop_event(struct event_base *loop, int fd, short what, event_callback_fn callback,
                         void *context);
/* One that is. */
struct event *loop_watch(struct event_base *loop, int fd, short what, event_callback_fn callback,
                         void *context);
struct event *loop_timer(struct event_base *loop, event_callback_fn callback, void *context);

/* Makes an event pending with this timeout, in place of any that it had. */
void loop_arm(struct event *event, int64_t milliseconds);
/* Frees the event in *slot, if there is one, and leaves NULL. */
void loop_forget(struct event **slot);

#endif
