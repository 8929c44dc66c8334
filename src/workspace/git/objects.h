/* How objects get from a twin into the quarantine, and from the user's repository into a twin. */
#ifndef WORKSPACE_GIT_OBJECTS_H
#define WORKSPACE_GIT_OBJECTS_H

#include "workspace/git/pair.h"

/* Makes sure that each tip leads to a commit, and that all it needs is verified or the user's. */
int objects_verify_commits(struct git_pair *pair, const struct strv *tips);
/* The same for blobs. Gives those for which it holds, sorted. */
int objects_verify_blobs(struct git_pair *pair, const struct strv *blobs, struct strv *verified);
/* Whether the twin has lost any of what these objects need. */
bool objects_are_lost(struct git_pair *pair, const struct strv *tips);
/* Ends a pass: frees the quarantine of what it verified, unless something is held. */
void objects_tidy(struct git_pair *pair);

/* Gives a twin that borrows nothing a copy of what the revisions reach. */
int objects_send_in(struct git_pair *pair, const struct strv *revisions);
/* Copies the twin's new Git LFS objects to the user's. */
int objects_send_large_files(struct git_pair *pair);

#endif
