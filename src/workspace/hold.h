/* Why a change of the sandbox's stays inside until `apply`. */
#ifndef WORKSPACE_HOLD_H
#define WORKSPACE_HOLD_H

#include <stdbool.h>

enum hold {
    HOLD_NONE,
    HOLD_RUNS,       /* the host's tools would run or obey it unasked */
    HOLD_SECRET,     /* it has the name of a secret file, or would replace one */
    HOLD_UNSHARED,   /* a commit or the index names a hidden or shadowed path */
    HOLD_REPOSITORY, /* a `.git`, or what git would take for a bare repository */
    HOLD_LINK,       /* a link that leads out */
    HOLD_SPECIAL,    /* a FIFO, socket or device, which not even `apply` takes */
    HOLD_WORKTREE,   /* nor this: a linked worktree, whose branch crosses like any other */
    HOLD_WIPE,
    HOLD_IGNORED,  /* the deletion of an ignored file that was there at launch */
    HOLD_CONFLICT, /* both sides changed it */
    HOLD_FAILED,   /* the user's folder would not take it */
    HOLD_CRASH,    /* the machine went down, and may have damaged it */
    HOLD_CLONE,    /* under --clone, any other change */
    HOLD_COUNT,
};

/* One word, as journals and logs store it; and a few for people. */
const char *hold_name(enum hold hold);
const char *hold_reason(enum hold hold);
/* An unknown name is HOLD_RUNS, so that nothing passes for lack of a reason. NULL is HOLD_NONE. */
enum hold hold_parse(const char *name);
/* Whether later sessions find it in the copy, as work there may need it. `apply` takes it. */
bool hold_stays_inside(enum hold hold);
bool hold_can_apply(enum hold hold);

#endif
