/* The mounts that make up a workspace: the work tree, git's folders, masks and shadows. */
#ifndef WORKSPACE_MOUNTS_H
#define WORKSPACE_MOUNTS_H

#include "session/session.h"
#include "workspace/baseline.h"

#define WORKSPACE_MASKS_MAX 500

struct workspace_mounts {
    const struct project *project;
    const struct config *config;
    struct session *session; /* NULL to change nothing on disk */
    struct spec *spec;
    const struct tree *tree;
    struct baseline *baseline; /* gets `masked` and `placeholders` */
    struct snapshot *hidden;   /* gets what is masked in order to keep it secret */
};

/* Everything but the pins. */
int workspace_mounts_add(const struct workspace_mounts *mounts, struct error *error);
/* Mounts these paths read-only, except those under a mask. */
void workspace_mounts_pin(const struct workspace_mounts *mounts, const struct strv *pins);
/*
 * Checks a started container's mounts. The engine follows links, and another sandbox on the same
 * repository could have swapped one in since we looked.
 */
int workspace_mounts_verify(const struct session *session, const struct tree *tree,
                            struct error *error);

#endif
