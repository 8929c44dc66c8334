/*
 * The only writes to a user's objects, refs and index. Each change is journaled before it is made,
 * and the objects that it leaves without a ref are kept with the journal.
 */
#ifndef WORKSPACE_GIT_UPDATE_H
#define WORKSPACE_GIT_UPDATE_H

#include "workspace/git/host.h"
#include "workspace/history/history.h"

/* Appends "^OBJECT" for each ref. */
void git_exclude_refs(const struct git_refs *refs, struct strv *revisions);
/*
 * Packs what the revisions reach, among `objects` and the user's, into a folder. `filter` is one
 * more option for pack-objects. Sets *stem to the pack's path without ".pack", unless it is empty.
 */
int git_pack(struct git_host *host, const char *objects, const struct strv *revisions,
             const char *filter, const char *folder, char **stem);
void git_pack_remove(const char *stem);

struct git_update {
    struct git_host *host;
    struct git_refs *refs; /* the user's; kept up to date */
    struct history *journal;
    const char *reason; /* for the reflog */
};

/* Copies what `tips` need from a folder of verified objects; without tips it may be NULL. */
int git_update_objects(const struct git_update *update, const char *quarantine,
                       const struct strv *tips);
/* Fails unless the ref is still as update->refs has it. NULL deletes it. */
int git_update_ref(const struct git_update *update, const char *name, const char *to);
/*
 * The same for all or none of the refs in a table, where "" deletes one. It takes one process, so
 * that thousands of tags do not take minutes. If there are several, each must be plain.
 */
int git_update_refs(const struct git_update *update, const struct git_table *moves);
/* Refs move in turns: HEAD once its branch is there, and a branch goes once HEAD has left it. */
#define GIT_REF_TURNS 3
int git_ref_turn(const char *name, const char *to);
/* Whether it is neither HEAD nor a stash entry, and neither value is symbolic. */
bool git_move_is_plain(const char *name, const char *from, const char *to);

struct git_staging {
    const char *path;
    char *from; /* as git_span_value() */
    char *to;
    bool skip_worktree;
};

/* Fails, with ESTALE as the error's code, unless the index is still as `seen` says. */
int git_update_index(const struct git_update *update, const struct stamp *seen,
                     const struct git_staging *changes, size_t count);
/* Appends the blobs that a value of an entry names. */
void git_staged_blobs(const char *value, struct strv *blobs);

#endif
