/*
 * Tells ahead of the kernel that an exec will fail. Most do, as a search of PATH, and none of those
 * should wait for the supervisor. Init fails such a call itself, so being wrong is safe: were the
 * file to appear meanwhile, it would still not run. The attempt is recorded if there is a file that
 * is not executable.
 */
#ifndef INIT_LOOKUP_H
#define INIT_LOOKUP_H

#include "init/init.h"

struct lookup {
    int failure; /* the errno value of the exec; 0 if it may work, or init cannot tell */
    bool found;  /* there is a file, so the attempt is worth recording */
};

/* `folder` is the caller's descriptor from which a relative path starts, or AT_FDCWD. */
struct lookup lookup_program(const struct init *init, pid_t caller, int folder, const char *path);

#endif
