/* Tells the supervisor of each exec, and holds it until that has recorded and evaluated it. */
#ifndef INIT_EXEC_H
#define INIT_EXEC_H

#include <linux/seccomp.h>

#include "init/init.h"

/* Returns 0 to let the call go ahead, or an errno value. */
int exec_report(struct init *init, int notify_fd, const struct seccomp_notif *call);
/* Reports each unreadable exec whose command line has appeared. True if any is still due. */
bool exec_poll_cmdlines(struct init *init);

#endif
