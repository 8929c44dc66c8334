/* Which changes to an editor's or an agent's settings can run something on the host. */
#ifndef WORKSPACE_RULES_SETTINGS_H
#define WORKSPACE_RULES_SETTINGS_H

#include "base/buf.h"

/* The rest of a path from its first step that is on the built-in list, or NULL. */
const char *settings_rules_find(const char *path);

/* These two take that rest, in lower case. */

/* Whether the host is less safe without the file. */
bool settings_rules_restricts(const char *listed);
/*
 * Whether the file runs something that its earlier contents (or NULL) did not. Any change to a
 * kind of file that is not known here does.
 */
bool settings_rules_runs(const char *listed, const struct buf *before, const struct buf *now);

/* Whether people run this file, by its name: a build file, a package manifest, a CI job. */
bool settings_rules_is_build_file(const char *relative_path);

#endif
