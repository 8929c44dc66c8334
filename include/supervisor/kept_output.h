/*
 * What a session printed while nobody was attached, for `attach` to show, also once it has ended.
 * It is not redacted, so it lies in output/ID in the state folder and never among the logs, which
 * people pass on. The folder is locked until the session has said its last word.
 */
#ifndef SUPERVISOR_KEPT_OUTPUT_H
#define SUPERVISOR_KEPT_OUTPUT_H

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"

#define KEPT_OUTPUT_NONE ((struct kept_output){.folder = -1, .frames = -1})

struct kept_output {
    int folder;
    int frames; /* as protocol/frames.h has them */
    int64_t length;
    /* The session's id, name and repository; at the end its `status`, and in `lost` the errno
     * value with which output could not be kept, if any. */
    cJSON *facts;
};

/* The session's side. It takes `facts`. */
int kept_output_create(struct kept_output *kept, cJSON *facts, struct error *error);
int kept_output_append(struct kept_output *kept, const struct buf *frames, struct error *error);
int kept_output_conclude(struct kept_output *kept, int status, struct error *error);

/* The facts of each, oldest first. */
cJSON *kept_output_list(void);
/* Waits until the session is over. ENOENT if it has left none. */
int kept_output_open(struct kept_output *kept, const char *session, struct error *error);
void kept_output_close(struct kept_output *kept);
void kept_output_remove(const char *session);

#endif
