/*
 * What release 0.1 took out of a workspace: set-aside/ID/ in the project's state folder holds a
 * record and the thing itself. While one is on its way in or out, moving/ID marks it.
 */
#ifndef WORKSPACE_ASIDE_H
#define WORKSPACE_ASIDE_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"

#define ASIDE_FOLDER "set-aside"
#define ASIDE_SIZE_MAX ((size_t)1 << 20)
/* Its private clones that were kept, each at clones/SESSION/work. */
#define ASIDE_CLONES_FOLDER "clones"

/* A version of a file or link. Start from {0}, and free `bytes`. */
struct aside_version {
    mode_t mode;      /* 0 if there is none */
    bool whole;       /* otherwise `bytes` is empty: it is too large, or has no bytes */
    struct buf bytes; /* a file's contents or a link's target */
};

/* The caller frees these three. */
cJSON *aside_record(const char *state, const char *id, struct error *error);
/* The path as the user knows it: relative to its work tree, if it lies in one. */
char *aside_name(const cJSON *record);
/* Where the thing itself is kept. */
char *aside_place(const char *state, const cJSON *record);

/*
 * Moves what is at the record's `path`, below its `root`, to the store, and leaves `earlier` there
 * if that is whole. Adds `id` and `time` to the record.
 */
int aside_take(const char *state, cJSON *record, const struct aside_version *earlier,
               struct error *error);
/* What was kept, read without following links. */
int aside_read(const char *state, const cJSON *record, struct aside_version *version,
               struct error *error);
/* Puts it back. What is there now is set aside in turn, and it says so. */
int aside_restore(const char *state, const cJSON *record, struct error *error);
/* Deletes it for good, wherever it is kept. */
int aside_drop(const char *state, const char *id, struct error *error);
/* Finishes the moves that a kill cut short, and says so. False if there were none. */
bool aside_settle(const char *state);

#endif
