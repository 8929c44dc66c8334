/*
 * What a ref's update does to its history. The protocol has no force flag, so an update counts as a
 * fast-forward only if a chain of commits, each hashed here, leads from the new id to the old.
 */
#ifndef PUSH_HISTORY_H
#define PUSH_HISTORY_H

#include "push/object_store.h"

enum {
    HISTORY_WALK_MAX = 200000, /* commits; what is unproven by then counts as force */
    HISTORY_LISTED_MAX = 30,
};

struct ref_history {
    bool fast_forward;   /* proven: a chain of verified commits leads from the new to the old */
    bool complete;       /* `count` is exact, and not just a lower bound */
    size_t count;        /* commits that the ref gains; for a new ref, those that the pack brings */
    struct strv commits; /* the first of them, as "ID SUBJECT"; the caller frees the list */
};

/* The command is not a deletion. */
struct ref_history history_walk(struct object_store *store, const struct push_request *request,
                                const struct push_command *command);

#endif
