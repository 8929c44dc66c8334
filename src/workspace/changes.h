/* What changed in a work tree during a session, found by the files' change times. */
#ifndef WORKSPACE_CHANGES_H
#define WORKSPACE_CHANGES_H

#include "workspace/git_view.h"

#define CHANGES_ENTRIES_MAX 5000000
#define CHANGES_FILES_MAX 100000                   /* in each list */
#define CHANGES_PATH_BYTES_MAX ((size_t)256 << 20) /* of the folders and changed files */
#define AUTO_CHANGES __attribute__((cleanup(changes_free)))

/* Start from {0}. Paths are absolute. */
struct changes {
    struct strv files;        /* written, outside folders of installed packages */
    struct strv executables;  /* those among them that can be run */
    struct strv settings;     /* written, or perhaps put there by a rename of their folder */
    struct strv repositories; /* folders with a `.git` or a `HEAD`, changed or not */
    bool folders_changed;     /* so that something may be gone */
    bool partial;             /* the walk stopped at a limit */
};

/* Walks the shallowest folders first, and stops after `entries_max` entries. */
void changes_find(struct changes *changes, const struct baseline *baseline, const struct tree *tree,
                  size_t entries_max);
/* Sets `changed`, `runnable` and `partial` in a `file`/`summary` event. */
void changes_describe_files(const struct changes *changes, struct git_view *view, cJSON *event);
/* Sets `commits`, `first_commit` and `last_commit`, given the refs as they are now. */
void changes_describe_commits(const struct strv *refs, struct git_view *view, cJSON *event);
void changes_free(struct changes *changes);

#endif
