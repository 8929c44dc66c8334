/* Watches a live session's git metadata from the host, and records what is set aside. */
#ifndef WORKSPACE_GUARD_H
#define WORKSPACE_GUARD_H

#include "session/session.h"
#include "workspace/sweep.h"

/* Start from {0}. */
struct workspace_guard {
    struct session *session;
    struct keeper keeper;
    struct sweep sweep;
    struct snapshot hidden; /* the masked files, which a replacement on the host lays bare */

    struct event *on_change;
    struct event *on_timer;
    struct strv known_ids; /* of set-aside things, ours and other sessions' */
    int64_t turn_due_ms;   /* when to stop waiting for the turn; 0 if it was free last time */
    bool live;
    unsigned rounds_with_plants;
    unsigned doubts;
    bool planted_this_round;
};

/* Points the keeper's records at the session's journal. */
void workspace_guard_init(struct workspace_guard *guard, struct session *session);
/* Turns the learning sweep into an enforcing one, and runs it on each change. */
int workspace_guard_start(struct workspace_guard *guard, struct error *error);
/* Stops watching. The sweep still works, for the review. */
void workspace_guard_stop(struct workspace_guard *guard);
void workspace_guard_free(struct workspace_guard *guard);

#endif
