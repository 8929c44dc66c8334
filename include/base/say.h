/* Our own messages. They go to stderr, escaped, since most quote something from outside. */
#ifndef BASE_SAY_H
#define BASE_SAY_H

#include <stdbool.h>

#include "base/alloc.h"

/* One line that starts with the program's name. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* An indented line under it. */
void say_more(const char *format, ...) PRINTF_LIKE(1, 2);

/* Between these two, lines wait, so that they do not land amid a sandbox's output. */
void say_hold(void);
void say_release(void);

/* Whether colour is welcome on a descriptor: a terminal, and no NO_COLOR. */
bool say_wants_colour(int fd);

#endif
