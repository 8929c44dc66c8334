/*
 * Release 0.1 shared the user's folder in place, and looked for plants at exit. If it was killed
 * first, what its sandbox left is still there, and nothing says who wrote it.
 */
#ifndef WORKSPACE_UPGRADE_CHECK_H
#define WORKSPACE_UPGRADE_CHECK_H

#include "base/error.h"
#include "base/record.h"

/*
 * Sets aside each change since the session's launch that the host might run, and puts the earlier
 * version in its place. `record` and `metadata` are the two files in its guarded/SESSION.
 */
int upgrade_check_run(const char *state, const cJSON *record, const cJSON *metadata,
                      struct record_sink sink, struct error *error);

#endif
