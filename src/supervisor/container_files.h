/* The files, folders and variables that a container needs from the host. */
#ifndef SUPERVISOR_CONTAINER_FILES_H
#define SUPERVISOR_CONTAINER_FILES_H

#include "session/session.h"

/* Before the features open: init, /etc's files, the home and the user's mounts. */
int container_files_prepare(struct session *session, struct error *error);
/* After they have: git's settings and, if it is wanted, the entrypoint. */
int container_files_complete(struct session *session, bool entrypoint, struct error *error);
/* Once nothing runs inside. */
void container_files_remove(const struct session *session);

#endif
