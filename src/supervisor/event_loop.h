/* The event loop of a session: signals, timers, and the ends that it waits for. */
#ifndef SUPERVISOR_EVENT_LOOP_H
#define SUPERVISOR_EVENT_LOOP_H

#include "supervisor/relay.h"

struct event_loop;

/* From here on, signals wait for the loop, so that neither set-up nor clean-up is cut short. */
struct event_loop *event_loop_new(struct supervisor *supervisor);
/* Once init is connected: watches it, the container, the output and the time limit. */
void event_loop_watch_container(struct event_loop *loop);
/* By which a terminal client reaches the session, as signals reach one that has none. */
struct relay_handlers event_loop_relay_handlers(struct event_loop *loop);
/* On the engine, or on the reader of the output. */
bool event_loop_has_given_up(const struct event_loop *loop);
void event_loop_free(struct event_loop *loop);

/* These run the loop. Both give up on a stopped session whose engine or reader does not follow. */
/* Until SESSION_EXITED, or as the next one if init's death cannot be seen. */
void event_loop_await_exit(struct event_loop *loop);
/*
 * After that, until what the sandbox sent has been passed on. A connection opens at once inside and
 * is buffered on the way, so a program can exit with all its bytes still ours. A sandbox that was
 * cut off does not wait, since those may be the very bytes that it was stopped for.
 */
void event_loop_await_drain(struct event_loop *loop);
/* Until the engine has reported the container's end, and the last of its output is out. */
void event_loop_await_container(struct event_loop *loop);

/* Until our own messages are out; for a second at most, if a signal has asked us to end. */
void event_loop_await_messages(struct event_loop *loop);
/* After relay_finish(), for a few seconds at most. */
void event_loop_await_relay(struct event_loop *loop);

/* One round, for a call that waits for a remote sandbox's files. Returns false to give up. */
bool event_loop_await_link(struct event_loop *loop);

#endif
