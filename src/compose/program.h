/*
 * Runs Compose's own program on files that may be hostile. Those can name any path of the host's
 * and any URL to be read, and put what was read where the agent sees it. So the program gets only
 * the variables that it is given, Landlock lets it read one folder and the system's libraries and
 * start no other program, and seccomp gives it no socket.
 */
#ifndef COMPOSE_PROGRAM_H
#define COMPOSE_PROGRAM_H

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

struct compose_call {
    const char *program;
    const char *folder; /* all that it may read, and its working folder */
    const struct strv *arguments;
    const struct strv *env;
    struct buf *output;
    struct buf *errors;
};

/* Docker's plugin, or `docker-compose` on PATH, but none in those folders. The caller frees it. */
char *compose_program_find(const struct strv *untrusted, struct error *error);
/* Returns its exit status, or -1. */
int compose_program_run(const struct compose_call *call, struct error *error);

#endif
