/*
 * Puts the decoys into the home. Each is a mount of this session's own file: the home is shared
 * with other sessions, which must neither see this secret nor be blamed for reading it.
 */
#ifndef MONITOR_DECOYS_H
#define MONITOR_DECOYS_H

#include "session/session.h"

/* Writes the files to `folder`, mounts them and fills session->decoys. Returns how many, or -1. */
int decoys_plant(struct session *session, const char *folder, struct error *error);

#endif
