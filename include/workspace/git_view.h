/*
 * A git folder of our own that borrows a workspace's objects and nothing else: no settings, hooks,
 * index or refs. Git can read there what a sandbox wrote, and run none of it.
 */
#ifndef WORKSPACE_GIT_VIEW_H
#define WORKSPACE_GIT_VIEW_H

#include "workspace/baseline.h"

#define GIT_VIEW_TIMEOUT_MS 60000
#define AUTO_GIT_VIEW __attribute__((cleanup(git_view_free)))

/* Fill in the first two members. The folder is made on first use, in the baseline's. */
struct git_view {
    const struct baseline *baseline;
    const struct tree *tree;
    char *folder;
    bool refused; /* it failed to open or ran out of time, and is not tried again */
    struct error refusal;
};

/* As git_run(); `input` and `output` may be NULL. */
int git_view_run(struct git_view *view, const struct buf *input, struct buf *output,
                 const char *const *arguments, struct error *error);
/* Appends a line for each of the baseline's refs, for --stdin: `prefix`, then its object. */
void git_view_list_launch(const struct git_view *view, const char *prefix, struct buf *out);
void git_view_free(struct git_view *view);

#endif
