/* Watches what a sandbox uses: records the limits that it reaches, and enforces --disk. */
#ifndef RESOURCES_FEATURE_H
#define RESOURCES_FEATURE_H

#include "session/session.h"

extern const struct session_part usage_part;

/* Takes a descriptor of a folder inside, to report it when full. Only a tmpfs counts. */
void usage_watch_folder(struct session *session, const char *inside_path, int fd);
/* Reads the counters now. They vanish with the container, so call it before init may exit. */
void usage_sample(struct session *session);

#endif
