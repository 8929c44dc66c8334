/* The commits that a project's remote has, and those that its sandboxes put there. */
#ifndef WORKSPACE_GIT_TIPS_H
#define WORKSPACE_GIT_TIPS_H

#include "workspace/git/refs.h"

/* `state` is the project's folder. Returns whether any of them is new. */
bool tips_add_remote(const char *state, const struct strv *tips);
void tips_add_pushed(const char *state, const struct strv *tips);
/*
 * Appends, each after `prefix`, the tips whose history is not the agent's work: those of the
 * user's refs (which may be NULL) and of the remote. Some may be unknown to the repository.
 */
void tips_list_vouching(const char *state, const struct git_refs *user, const char *prefix,
                        struct strv *revisions);

#endif
