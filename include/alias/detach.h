/* `docker run -d`: a supervisor that stays, in the background, for as long as its sandbox. */
#ifndef ALIAS_DETACH_H
#define ALIAS_DETACH_H

#include "supervisor/launch.h"

/*
 * Returns twice. The caller's process gets 0 once the sandbox runs and its id is printed, or the
 * status with which the supervisor gave up. The supervisor gets what launch_run() returns.
 */
int detach_launch(struct launch *launch, struct error *error);

#endif
