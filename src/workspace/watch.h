/* Tells when certain paths of a tree may have changed, whether or not they exist yet. */
#ifndef WORKSPACE_WATCH_H
#define WORKSPACE_WATCH_H

#include "workspace/tree.h"

struct watch;

struct watch *watch_new(const struct tree *tree, struct error *error);
void watch_free(struct watch *watch);
/* Readable when watch_changed() may have news. */
int watch_fd(const struct watch *watch);

/* These accept a NULL watch. Call them before looking at the path, and again after any change. */

/* The path, and each folder on the way to it. */
void watch_path(struct watch *watch, const char *path);
/* The same, and every name in the folder. */
void watch_folder(struct watch *watch, const char *path);
/* Starts counting who writes to a file that a read-only mount holds. */
void watch_pinned(struct watch *watch, const char *path);
/*
 * Whether a pinned file was replaced by one writer alone. Only the host can replace it, but that
 * ends the mount, and a sandbox that lay in wait may have added to the new file.
 */
bool watch_had_one_writer(struct watch *watch, const char *path);

/* Whether anything happened since the last call. */
bool watch_changed(struct watch *watch);
/* Whether the kernel refused a watch, so that a change may go unreported. */
bool watch_is_incomplete(const struct watch *watch);

#endif
