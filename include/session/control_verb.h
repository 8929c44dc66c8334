/* What commands such as `approve`, `allow` and `resume` can ask of a live session. */
#ifndef SESSION_CONTROL_VERB_H
#define SESSION_CONTROL_VERB_H

#include "base/error.h"
#include "base/json.h"

/* From a handler that cannot answer without waiting. It is called again a moment later. */
#define CONTROL_PENDING 1

/* It belongs to the control socket. */
struct control_call {
    const cJSON *request;
    cJSON *reply;
    int fd;            /* that came with the request, or -1; fd_take() keeps it */
    bool repeated;     /* this handler has returned CONTROL_PENDING for it before */
    int64_t waited_ms; /* since the call came */
};

/* All handlers of one name run in turn, the features' before the supervisor's, until one fails. */
struct control_verb {
    const char *name;
    /* Returns 0, CONTROL_PENDING, or -1 with an error that the caller's terminal shows. */
    int (*handle)(void *state, struct control_call *call, struct error *error);
};

#endif
