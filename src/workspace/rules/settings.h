/* Which changes to an editor's or an agent's settings can run something on the host. */
#ifndef WORKSPACE_RULES_SETTINGS_H
#define WORKSPACE_RULES_SETTINGS_H

#include "agent/project_settings.h"
#include "base/buf.h"

#define SETTINGS_CHECKOUTS AGENT_CHECKOUTS_FOLDER "/"

/* The built-in list; ends with NULL. Each name counts in any folder of the workspace. */
extern const char *const settings_rules_names[];
/* Whether a path in the work tree is, or lies in, one of those. */
bool settings_rules_is_listed(const char *relative_path);

/*
 * Whether the file at `path` runs something that its earlier contents (or NULL) did not. Any
 * change to a kind of file that is not known here does.
 */
bool settings_rules_runs(const char *path, const struct buf *before, const struct buf *now);

/* Whether people run this file, by its name: a build file, a package manifest, a CI job. */
bool settings_rules_is_build_file(const char *relative_path);

#endif
