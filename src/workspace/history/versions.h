/* The folder of a history's stored versions. Functions return 0, or -1 with errno set. */
#ifndef WORKSPACE_HISTORY_VERSIONS_H
#define WORKSPACE_HISTORY_VERSIONS_H

#include "workspace/history/history.h"

struct versions {
    struct replica folder;
    /* Names are this and a count. It is random, as two processes may add to one history. */
    char prefix[16];
    unsigned count;
};

enum keeping {
    KEEP_COPY,
    KEEP_SOLE_LINK, /* a hard link, unless another name could still be written through */
    KEEP_LINK,
};

int versions_open(struct versions *versions, const char *history, struct error *error);
int versions_add(struct versions *versions, const struct content *content, struct version *version);
/* Stores the file or link that `version` describes; ESTALE unless it is as `stamp` says. */
int versions_keep(struct versions *versions, const struct replica *replica, const char *path,
                  const struct stamp *stamp, enum keeping how, struct version *version);
void versions_remove(const struct versions *versions, const char *stored);

#endif
