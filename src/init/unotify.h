/*
 * Answers the filter's notifications; see seccomp_unotify(2). Only an exec can be refused. The rest
 * is reported and let through: it is the mounts and the empty network that stop a stray write or
 * connection.
 */
#ifndef INIT_UNOTIFY_H
#define INIT_UNOTIFY_H

#include "init/init.h"

/* Receives one notification and answers it. */
void unotify_handle(struct init *init, int notify_fd);

#endif
