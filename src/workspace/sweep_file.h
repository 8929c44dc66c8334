/* The sweep's verdict on one path: who wrote it, whether it runs something, and what to do. */
#ifndef WORKSPACE_SWEEP_FILE_H
#define WORKSPACE_SWEEP_FILE_H

#include "workspace/sweep.h"

enum metadata_kind {
    METADATA_CONFIG,
    METADATA_HOOK,
    METADATA_POINTER,    /* a `.git` that is no folder */
    METADATA_COMMONDIR,  /* redirects config and hooks */
    METADATA_BACKLINK,   /* a linked worktree's `gitdir` */
    METADATA_ALTERNATES, /* more folders to read objects from */
    METADATA_REMOTE,     /* a remote in a file of its own */
    METADATA_FOLDER,     /* something else, where git expects a folder */
};

/* Learns or checks the path. Returns whether something stands there, and reads it into `now`. */
bool sweep_file(struct sweep *sweep, const char *path, enum metadata_kind kind, struct item *now);
/* Takes what is at the path for the host's own. */
void sweep_accept(struct sweep *sweep, const char *path);
/* Whether a read-only mount holds the folder: all in it is then the host's. Pins if learning. */
bool sweep_hold_folder(struct sweep *sweep, const char *path);
void sweep_set_aside(struct sweep *sweep, const struct item *item, const char *reason);

#endif
