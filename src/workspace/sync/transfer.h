/* Moves one path's version from one side to the other, or holds it. */
#ifndef WORKSPACE_SYNC_TRANSFER_H
#define WORKSPACE_SYNC_TRANSFER_H

#include "workspace/sync/state.h"

#define AUTO_TRANSFER __attribute__((cleanup(transfer_end)))

struct transfer {
    struct sync *sync;
    struct node *node;
    char *path;
    struct stamp now[SIDE_COUNT];
    bool whiteout; /* an overlay's mark of a deletion, which `now` has as no entry */
    bool aliased;  /* the user's side answers to the name with another entry; `now` has none */
    enum sync_action action;
};

/* Looks at both sides afresh, and reconciles them. False if it cannot. */
bool transfer_begin(struct transfer *transfer, struct sync *sync, struct node *node);
void transfer_end(struct transfer *transfer);

/* Makes what both sides have now the base. */
void transfer_agree(const struct transfer *transfer);
/* If the two have the same bytes and mode, gives `to` the other's time, and agrees. */
bool transfer_if_same(struct transfer *transfer, enum side to);
void transfer_inward(struct transfer *transfer);
/* Holds it if the policy says so, or if it cannot be written. */
void transfer_outward(struct transfer *transfer);
/* Why the policy would hold the sandbox's deletion of it. */
enum hold transfer_check_deletion(const struct transfer *transfer);
void transfer_hold(const struct transfer *transfer, enum hold hold);
/* Whether the sandbox's version is the one that was held. */
bool transfer_is_held(const struct transfer *transfer);
/* Drops the sandbox's version, so that the user's goes in. */
void transfer_reset(struct transfer *transfer);

#endif
