/* The changes that a command is about: those of one history, at the paths that the user named. */
#ifndef WORKSPACE_HISTORY_SELECTION_H
#define WORKSPACE_HISTORY_SELECTION_H

#include "workspace/changes.h"
#include "workspace/history/heads.h"

#define AUTO_SELECTION __attribute__((cleanup(selection_free)))

struct selection;
typedef bool selection_filter(const struct selection *selection, const struct change *change);

/* Start from {0}. */
struct selection {
    const struct changes_request *request;
    struct heads heads; /* the project's */
    const struct history_head *head;
    struct history *history;
    struct replica user;
    struct strv paths; /* in the work tree */
    /*
     * Copies, in history_each()'s order. A live session may go on; these stay what was shown, and
     * a version that it has replaced is gone rather than different.
     */
    struct change *changes;
    size_t count;
    struct strv texts; /* which those point to */
};

/*
 * Selects what passes the filter in the history that the request names, or else in the latest in
 * which anything does. If there is none, the selection is empty and has no `head`.
 */
int selection_open(struct selection *selection, const struct changes_request *request,
                   selection_filter *filter, struct error *error);
void selection_free(struct selection *selection);
/* The project's latest session, which no `undo` is; or NULL. */
const struct history_head *selection_latest(const struct selection *selection);

/* A key's path from the top of the work tree, for the caller to free. */
char *selection_path(const struct change_key *key);
/* Whether the next change is to the same key, and has crossed. */
bool selection_has_later(const struct selection *selection, size_t index);

#endif
