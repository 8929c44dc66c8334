/* What a session owes to, and fears from, the other live sessions of its project. */
#ifndef WORKSPACE_PEERS_H
#define WORKSPACE_PEERS_H

#include "session/project.h"
#include "workspace/baseline.h"

/* Fails if the sandbox of one may have loosened the repository's config. */
int workspace_peers_check_config(const struct project *project, struct error *error);
/* What their sandboxes have written is not "there at launch" for this one. */
void workspace_peers_inherit(struct baseline *baseline, const char *state);
/* Removes the baseline's placeholders, unless one of them may have mounted over those. */
void workspace_peers_remove_placeholders(const struct baseline *baseline, const struct tree *tree,
                                         const char *state);

#endif
