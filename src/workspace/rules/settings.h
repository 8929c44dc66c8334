/* Which changes to an editor's or an agent's settings can run something on the host. */
#ifndef WORKSPACE_RULES_SETTINGS_H
#define WORKSPACE_RULES_SETTINGS_H

#include "agent/project_settings.h"
#include "base/buf.h"

#define SETTINGS_CHECKOUTS AGENT_CHECKOUTS_FOLDER "/"

/* The rest of a path from its first step that is on the built-in list, or NULL. */
const char *settings_rules_find(const char *path);
/* Whether it is in the part of that list which version 0.1 guarded, and so left records of. */
bool settings_rules_is_listed(const char *path);

/* Whether the host is less safe without a file. It takes such a rest, in lower case. */
bool settings_rules_restricts(const char *listed);
/*
 * Whether the file runs something that its earlier contents (or NULL) did not. Any change to a
 * kind of file that is not known here does.
 */
bool settings_rules_runs(const char *path, const struct buf *before, const struct buf *now);

/* Whether people run this file, by its name: a build file, a package manifest, a CI job. */
bool settings_rules_is_build_file(const char *relative_path);

#endif
