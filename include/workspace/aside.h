/*
 * The store of what was taken out of a workspace: set-aside/ID/ in the project's state folder
 * holds a record (id, root, path, reason, cause, session, time) and the thing itself.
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

/* Moves what is at `path` to the store, and writes `put_back` (if not NULL) at its own path. */
bool aside_take(const struct keeper *keeper, const char *path, const struct item *put_back,
                enum aside_cause cause, const char *reason);
/* Reports something that is still in place and should not be. */
void aside_give_up(const struct keeper *keeper, const char *path, const char *reason);
bool aside_cause_is(const cJSON *record, enum aside_cause cause);

/* The caller frees these three. */
char *aside_folder(const char *state, const char *id);
cJSON *aside_record(const char *state, const char *id, struct error *error);
/* The path as the user knows it: relative to its work tree, if it lies in one. */
char *aside_name(const cJSON *record);

/* What was kept, read without following links. */
int aside_read(const char *state, const cJSON *record, struct item *item, struct error *error);
/* Puts it back. What is there now is set aside in turn, by `keeper`, whose tree is not used. */
int aside_restore(struct keeper keeper, const cJSON *record, struct error *error);

#endif
