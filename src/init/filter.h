/* The seccomp filter that makes init's descendants wait for it at the calls that it observes. */
#ifndef INIT_FILTER_H
#define INIT_FILTER_H

#include "base/error.h"
#include "init/init.h"

/* Fits it to the kernel. The receiver must have started. */
int filter_compile(struct init *init, struct error *error);
/* In a child. Returns the descriptor for its notifications, or -1 with errno set. */
int filter_install(const struct init *init);

#endif
