/*
 * A look at all the git metadata of a workspace. The first one learns what is there and what to
 * mount read-only; each later one sets aside what has been planted since.
 */
#ifndef WORKSPACE_SWEEP_H
#define WORKSPACE_SWEEP_H

#include "workspace/aside.h"
#include "workspace/baseline.h"
#include "workspace/watch.h"

#define SWEEP_PLACES_MAX 50000
#define SWEEP_REMOTES_MAX 4096 /* new ones that may stand; see remotes.h */
#define SWEEP_PINS_MAX 200     /* each is a mount; the guard alone covers the rest */

/* Fill in the first four members, and start the rest from 0. */
struct sweep {
    struct baseline *baseline;
    const struct tree *tree;
    const struct keeper *keeper; /* NULL while learning */
    struct watch *watch;         /* may be NULL */

    struct strv pins;       /* to mount read-only */
    struct strv referenced; /* files of the work tree that hooks and settings would run */

    bool baseline_changed;
    bool has_unpinned; /* some config file rests on the guard alone */
    bool overwhelmed;  /* the last run gave up: at SWEEP_PLACES_MAX, or at learning an index */

    /* The rest is private to sweep*.c. */
    bool trusts_old;
    size_t places;
    size_t remotes_marked;
    struct snapshot visited;
    struct snapshot cleared; /* digests of files found harmless */
    struct snapshot indexes; /* each with the nested repositories that it names */
};

/*
 * Covers the work tree's own repository and all that it leads to, and then `strays` (or NULL):
 * folders with repositories that no index names, where what predates the session is left alone.
 */
void sweep_run(struct sweep *sweep, const struct strv *strays);
void sweep_free(struct sweep *sweep);

#endif
