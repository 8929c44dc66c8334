/* Names the processes that have outlived the command. */
#ifndef INIT_JOBS_H
#define INIT_JOBS_H

#include "init/init.h"

/* Sends the supervisor their count, and the command lines of some. */
void jobs_report(const struct init *init);

#endif
