/* The commit that a workspace has checked out, read without git. The agent may have written it. */
#ifndef PUSH_GIT_HEAD_H
#define PUSH_GIT_HEAD_H

/* A well-formed id for the caller to free, or NULL. Follows no link below the folder. */
char *git_head_read(int work_tree);

#endif
