/* The histories on this machine, by the first lines of their journals. */
#ifndef WORKSPACE_HISTORY_HEADS_H
#define WORKSPACE_HISTORY_HEADS_H

#include "workspace/history/history.h"

#define AUTO_HEADS __attribute__((cleanup(heads_free)))

struct history_head {
    struct history_options options; /* for history_open() */
    int64_t time;                   /* when it began, in milliseconds since 1970 */
    int64_t written;                /* when it last grew, in seconds */
    cJSON *record;                  /* owns the texts */
};

/* Start from {0}. */
struct heads {
    struct history_head *items; /* latest first */
    size_t count;
};

/* The state folders of all projects. */
void heads_projects(struct strv *states);
/* Adds those of the project with this state folder. */
void heads_add(struct heads *heads, const char *state);
/* By its id, its name (the latest of that name) or a part of its id that no other has. */
const struct history_head *heads_find(const struct heads *heads, const char *wanted,
                                      struct error *error);
/* Opens the user's folder, with the owner that what lands there must have. */
int heads_open_root(const struct history_head *head, struct replica *user, struct error *error);
void heads_free(struct heads *heads);

#endif
