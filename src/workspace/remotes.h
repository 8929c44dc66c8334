/*
 * Remotes that appeared in a config file while a sandbox could write it. They stand, since they may
 * be the user's, but no later session counts them as its own. The marks lie in doubted-remotes/ of
 * the state folder, and not in a project's: linked worktrees share one config.
 */
#ifndef WORKSPACE_REMOTES_H
#define WORKSPACE_REMOTES_H

#include <stdbool.h>

/* `file` is the real path of the config file. */
int remotes_doubt(const char *file, const char *url);
bool remotes_is_doubted(const char *file, const char *url);

#endif
