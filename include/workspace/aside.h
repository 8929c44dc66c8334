/*
 * The store of what was taken out of a workspace: set-aside/ID/ in the project's state folder
 * holds a record and the thing itself. While one is on its way in or out, moving/ID marks it.
 */
#ifndef WORKSPACE_ASIDE_H
#define WORKSPACE_ASIDE_H

#include "workspace/snapshot.h"

#define ASIDE_FOLDER "set-aside"

enum aside_cause {
    ASIDE_PLANT,        /* git on the host would have run it unasked */
    ASIDE_UNATTRIBUTED, /* it runs something, and may be the user's own */
    ASIDE_SETTINGS,     /* found by the review at the end */
    ASIDE_REPLACED,     /* it was in the way of `restore` */
};

struct keeper {
    const struct tree *tree;
    const char *state;
    const char *session;
    /* Sees each new record. One without an `id` tells of something that could not be moved. */
    void (*on_record)(void *context, const cJSON *record);
    void *context;
};

/* Moves what is at `path` to the store, and leaves `put_back` (if not NULL) there. */
bool aside_take(const struct keeper *keeper, const char *path, const struct item *put_back,
                enum aside_cause cause, const char *reason);
/* Reports something that is still in place and should not be. */
void aside_give_up(const struct keeper *keeper, const char *path, const char *reason);
bool aside_cause_is(const cJSON *record, enum aside_cause cause);

/* The caller frees these two. */
cJSON *aside_record(const char *state, const char *id, struct error *error);
/* The path as the user knows it: relative to its work tree, if it lies in one. */
char *aside_name(const cJSON *record);

/* What was kept, read without following links. */
int aside_read(const char *state, const cJSON *record, struct item *item, struct error *error);
/* Puts it back. What is there now is set aside in turn, by `keeper`, whose tree is not used. */
int aside_restore(struct keeper keeper, const cJSON *record, struct error *error);
/* Deletes it for good, wherever it is kept. */
int aside_drop(const char *state, const char *id, struct error *error);
/* Finishes or undoes the moves that a kill cut short, and says so. False if there were none. */
bool aside_settle(const char *state);

#endif
