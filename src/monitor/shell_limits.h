/* Holds a walk of shell text, and whatever its visitor does, to the caps in shell.h. */
#ifndef MONITOR_SHELL_LIMITS_H
#define MONITOR_SHELL_LIMITS_H

#include "monitor/shell.h"

/* Counts a level of nesting, or gives up and returns false. shell_leave() follows a success. */
bool shell_enter(struct shell_walker *walker);
void shell_leave(struct shell_walker *walker);
/* Counts work against SHELL_WORK_MAX. Returns false once the walker has given up. */
bool shell_spend(struct shell_walker *walker, size_t bytes);

#endif
