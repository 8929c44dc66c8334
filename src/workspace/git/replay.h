/* What `diff`, `apply` and `undo` do with the changes of a history that are git's. */
#ifndef WORKSPACE_GIT_REPLAY_H
#define WORKSPACE_GIT_REPLAY_H

#include "workspace/history/history.h"

/* A CHANGE_REF or CHANGE_STAGED to make in the user's repository. */
struct replay_step {
    struct change_key key;
    const char *from; /* as a version's `value`; the user's side must still have it */
    const char *to;
    enum replay_result {
        REPLAY_DONE,
        REPLAY_ALREADY, /* it had `to` */
        REPLAY_SPARED,  /* it had neither, and is left alone */
    } result;
};

struct replay {
    const struct replica *user;
    const struct history *source; /* has the objects */
    struct history *journal;      /* records what is done; for `apply` it is `source` */
    const char *reason;           /* for the reflog */
};

/* The steps may span repositories, in any order. Each ends with a result, unless it fails. */
int replay_run(const struct replay *replay, struct replay_step *steps, size_t count,
               struct error *error);
/* A CHANGE_REF for people: "branch main: 1a2b3c4 to 5d6e7f8", and a line for each new commit. */
void replay_describe(const struct replay *replay, const struct change *change, struct strv *lines);
/* These two append unescaped text, and return whether that is all of it. */
/* The patches of a held ref's commits to the paths that made it held. */
bool replay_show_held(const struct replay *replay, const struct change *change, struct buf *patch);
/* The contents that a CHANGE_STAGED stages. */
bool replay_show_staged(const struct replay *replay, const struct change *change, struct buf *text);
/* Whether a CHANGE_STAGED, which is no removal, stages just such a file. */
bool replay_stages_file(const struct change *change, mode_t mode, const struct buf *bytes);

/* The git folder in which a repository's CHANGE_STATE files lie, or NULL. Free it. */
char *replay_git_folder(const struct replica *user, const char *repository);
/*
 * Makes an empty repository in a folder of the user's, for a `.git` that the sandbox made there.
 * The next pass pairs the two, and so brings the commits and no setting or hook.
 */
int replay_adopt(const struct replica *user, const struct replica *sandbox, const char *folder,
                 struct error *error);

#endif
