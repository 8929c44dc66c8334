/*
 * Editor and agent settings. They stay writable, so that checkouts work; at the end, a version
 * that runs something and was in no file or commit at launch is set aside.
 */
#ifndef WORKSPACE_SETTINGS_H
#define WORKSPACE_SETTINGS_H

#include "workspace/aside.h"
#include "workspace/changes.h"

#define SETTINGS_FILES_MAX 20000             /* under one protected path */
#define SETTINGS_BYTES_MAX ((size_t)4 << 20) /* kept to put back, in all */

/* Adds a path to baseline->protected, unless the user took it off the list. */
void settings_protect(struct baseline *baseline, const char *path);
/* Records the protected files, and protects what links among them lead to. */
int settings_learn(struct baseline *baseline, const struct tree *tree, struct error *error);
/* Covers what is protected, and the settings of subfolders in `changes`. */
void settings_review(const struct keeper *keeper, struct git_view *view,
                     const struct changes *changes);

#endif
