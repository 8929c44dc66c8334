/* Reads the two versions of changed files and compares them, many to a process. */
#ifndef WORKSPACE_HISTORY_COMPARE_H
#define WORKSPACE_HISTORY_COMPARE_H

#include "workspace/history/patch.h"

/* One file's patch, or only a remark. */
struct diff_item {
    const struct change *change;
    mode_t before; /* of a file or link, or else 0 */
    mode_t after;
    const char *remark; /* why it is not compared, or NULL */
    const struct patch *patch;
    const struct diff_item *renamed; /* the deletion that it came from, which is not visited */
};

struct comparison {
    const struct history *history;
    const struct replica *user;
    const struct change *changes; /* in history_each()'s order */
    size_t count;
    bool counts_only; /* no hunks, and renames are looked for */
    /* With this, counting gives up on what is slow or too much, and never fails. 0: it goes on. */
    int64_t patience_ms;
    void (*visit)(void *context, const struct diff_item *item);
    void *context;
};

/* Visits the changes to files, in order. */
int compare_changes(const struct comparison *comparison, struct error *error);
/* Whether git ignores the file, and nothing in it has made it held. */
bool compare_skips_ignored(const struct change *change);
/* Whether git would see no change in it, as when only its time has changed. */
bool diff_item_is_void(const struct diff_item *item);

#endif
