/*
 * Lets Ctrl-C end a call to an `interruptible` engine, whose link may have dropped without a word.
 *
 * The supervisor keeps signals blocked outside its loop, so that a container which is being made is
 * not forgotten. A call that is answered promptly therefore still finishes. One that drags on fails
 * with EINTR while SIGINT or SIGTERM is pending, and leaves that signal to the loop.
 */
#ifndef ENGINE_INTERRUPTION_H
#define ENGINE_INTERRUPTION_H

#include <curl/curl.h>

#include "engine/engine.h"

/* Has that transfer end with CURLE_ABORTED_BY_CALLBACK. */
void interruption_watch(const struct engine *engine, CURL *curl);
/* Waits for a socket to be readable, for up to the engine's timeout. Sets errno if it is not. */
bool interruption_await(const struct engine *engine, int fd);

#endif
