/* Makes selected changes in the user's folder, forwards for `apply` and backwards for `undo`. */
#ifndef WORKSPACE_HISTORY_TRANSITION_H
#define WORKSPACE_HISTORY_TRANSITION_H

#include "workspace/history/selection.h"

struct transition {
    const struct selection *selection;
    struct history *journal; /* records what is done */
    bool backwards;          /* through what has crossed; otherwise forwards through the holds */
    size_t done;
    size_t left; /* each is named, as are merges and failures */
    size_t failed;
    bool adopted; /* a repository was made, which the next sync fills */
};

void transition_run(struct transition *transition);

#endif
