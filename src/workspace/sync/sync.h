/* A three-way sync between the user's folder and a private copy, from the launch to the end. */
#ifndef WORKSPACE_SYNC_SYNC_H
#define WORKSPACE_SYNC_SYNC_H

#include "workspace/sync/state.h"

/* Start from {0}, and call sync_close() whatever the result. It must not move. */
int sync_open(struct sync *sync, const struct sync_options *options, struct error *error);
void sync_close(struct sync *sync);

/* Looks at everything, and fills in what the first scan found. Nothing crosses yet. */
void sync_survey(struct sync *sync, enum sync_phase phase);
/* Lets a secret file in after all; and drops a hold, as the survey is about to be made. */
void sync_include(struct sync *sync, const char *path);
void sync_discard(struct sync *sync, const char *path);
/* Has a path looked at that was changed inside while nothing watched it. */
void sync_revisit(struct sync *sync, const char *path);

/* Brings the copy up to date. */
int sync_launch(struct sync *sync, struct error *error);
/* Starts to watch the copy, which must change no more before the sandbox runs. */
int sync_go_live(struct sync *sync, struct error *error);
/* Whether there is anything to do, going by the watch. */
bool sync_has_news(const struct sync *sync);
/* One pass while the sandbox runs. A `sweep` looks at everything, and not only at the news. */
void sync_step(struct sync *sync, bool sweep);
/*
 * The last pass; it describes the session's work in `summary`. Returns -1 if the copy still has
 * something that has neither crossed nor been held.
 */
int sync_finish(struct sync *sync, bool sweep, cJSON *summary, struct error *error);

#endif
