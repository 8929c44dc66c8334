/*
 * A repository of the user's, as the host's git reads it. Here and in the modules that take one, a
 * function that fails returns -1 and leaves the cause in its `error`.
 */
#ifndef WORKSPACE_GIT_HOST_H
#define WORKSPACE_GIT_HOST_H

#include "workspace/git/command.h"
#include "workspace/git/index.h"
#include "workspace/git/refs.h"

#define AUTO_GIT_HOST __attribute__((cleanup(git_host_free)))

/* Start from {0}. */
struct git_host {
    char *folder; /* in the user's folder; "" at the top */
    char *work_tree;
    char *git_dir;
    char *common_dir;
    size_t hash_size;
    struct error error;
};

/* Sets the first two members... */
void git_host_init(struct git_host *host, const struct replica *user, const char *folder);
/* ...and this the next two. */
int git_host_locate(struct git_host *host);
void git_host_free(struct git_host *host);
/* Whether it is a partial clone, where objects may be missing by design. */
bool git_host_is_partial(const struct git_host *host);
/* What rev-list and pack-objects are therefore to do about a missing object. */
const char *git_host_missing(const struct git_host *host);

/* Runs git there. With call.objects it still reads the user's objects, and writes none of them. */
int git_host_run(struct git_host *host, struct git_call call, const char *const *arguments);
/* The same, with lines in and lines out. All but `arguments` may be NULL. */
int git_host_lines(struct git_host *host, const char *objects, const struct strv *input,
                   const char *const *arguments, struct strv *output);

int git_host_read_head(struct git_host *host, struct git_refs *refs);
int git_host_read_refs(struct git_host *host, struct git_refs *refs);
/* A split or sparse index is read from a plain copy, which is kept below the folder `scratch`. */
int git_host_read_index(struct git_host *host, const char *scratch, struct git_index *index);

#endif
