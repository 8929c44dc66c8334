/* Puts the sandbox's commits and index entries to the policy. It reads only verified objects. */
#ifndef WORKSPACE_GIT_CHECK_H
#define WORKSPACE_GIT_CHECK_H

#include "workspace/git/pair.h"

/* In a quarantine: a file for each held tip, with the paths that made it so. */
#define CHECK_FINDINGS "findings"

/* One path's change. Modes are git's, and 0 where there is no version. */
struct git_delta {
    const char *path; /* in the repository */
    mode_t old_mode;
    mode_t mode;
    struct digest old_object;
    struct digest object;
};

/* Verifies and checks each tip, and gives hold_name() for those that may not cross. */
void check_tips(struct git_pair *pair, const struct strv *tips, struct git_table *held);
enum hold check_delta(struct git_pair *pair, const struct git_delta *delta);
/* Whether a commit that is not the agent's has this blob at this path, as this type. */
bool check_is_vouched(struct git_pair *pair, const char *path, mode_t mode, const char *blob);
/* Whether the newest commit of that kind below the twin's HEAD lacks the path. */
bool check_is_checked_out(struct git_pair *pair, const char *path);
/* `out` has its cap. */
int check_read_blob(struct git_pair *pair, const char *blob, struct buf *out);

#endif
