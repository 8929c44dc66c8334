/* Which of the host's files a session's sandbox can read or change, by the mounts made so far. */
#ifndef SESSION_REACH_H
#define SESSION_REACH_H

#include "session/session.h"

enum reach_access {
    REACH_READ,
    REACH_WRITE,
};

/* Appends the folders. `project` may be NULL. */
void reach_list(const struct spec *spec, const struct project *project, enum reach_access access,
                struct strv *folders);
/*
 * For an absolute path: whether it lies in the workspace or in a mount's source. A link on its way
 * that lies there counts too, since the sandbox could aim that link at any other file.
 */
bool reach_includes(const struct session *session, const char *path, enum reach_access access);
/* Fails if the sandbox could change a file that the host is to run. */
int reach_check_program(const struct session *session, const char *path, struct error *error);
/* A program on PATH that the sandbox cannot change, for the caller to free; or NULL. */
char *reach_find_safe_program(const struct session *session, const char *name, struct error *error);

#endif
