/*
 * Private clones. Each lies in clones/SESSION/ of the project's state folder: the work tree, and a
 * record (session, path, time) if it outlived its session.
 */
#ifndef WORKSPACE_CLONE_H
#define WORKSPACE_CLONE_H

#include "base/file.h"
#include "workspace/git_config.h"
#include "workspace/git_view.h"

#define CLONE_FOLDER "clones"
#define CLONE_BRANCHES_MAX 100

struct clone_order {
    const char *work_tree;           /* to make */
    const char *source;              /* a work tree, or for a URL our own copy of its repository */
    const char *url;                 /* or NULL */
    const struct git_config *config; /* the source's, for its remotes */
    struct file_owner owner;
};

/* Where a session's clone is, and where a URL's repository is. The caller frees them. */
char *clone_work_tree(const char *state, const char *session);
char *clone_store(const char *state);

int clone_make(const struct clone_order *order, struct error *error);
/* Copies the new commits to the source, and lists the branches that it made there. */
int clone_bring_back(struct git_view *view, const struct strv *refs, struct strv *branches,
                     struct error *error);
/* Whether removing the clone would lose something that its commits do not hold. */
bool clone_has_more(struct git_view *view, const struct strv *refs);
int clone_keep(const struct baseline *baseline, struct error *error);
/* Unless it was kept. Returns -1 if some of it remains. */
int clone_remove(const char *work_tree);

#endif
