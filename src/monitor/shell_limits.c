#include "monitor/shell_limits.h"

bool shell_enter(struct shell_walker *walker)
{
    walker->gave_up |= walker->depth >= SHELL_DEPTH_MAX;
    if (!walker->gave_up)
        walker->depth++;
    return !walker->gave_up;
}

void shell_leave(struct shell_walker *walker)
{
    walker->depth--;
}

bool shell_spend(struct shell_walker *walker, size_t bytes)
{
    walker->work += bytes;
    walker->gave_up |= walker->work > SHELL_WORK_MAX;
    return !walker->gave_up;
}
