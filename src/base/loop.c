#include "base/loop.h"

#include "base/alloc.h"
#include "base/clock.h"

struct event *loop_event(struct event_base *loop, int fd, short what, event_callback_fn callback,
                         void *context)
{
    struct event *event = event_new(loop, fd, what, callback, context);

    if (!event)
        alloc_fail();
    return event;
}

struct event *loop_watch(struct event_base *loop, int fd, short what, event_callback_fn callback,
                         void *context)
{
    struct event *event = loop_event(loop, fd, what, callback, context);

    if (event_add(event, NULL) < 0)
        alloc_fail();
    return event;
}

struct event *loop_timer(struct event_base *loop, event_callback_fn callback, void *context)
{
    return loop_event(loop, -1, 0, callback, context);
}

void loop_arm(struct event *event, int64_t milliseconds)
{
    const struct timeval interval = clock_interval(milliseconds);

    if (event_add(event, &interval) < 0)
        alloc_fail();
}

void loop_forget(struct event **slot)
{
    if (*slot)
        event_free(TAKE(*slot));
}
