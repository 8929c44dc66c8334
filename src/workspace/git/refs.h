/*
 * A repository's refs as values, and the files in which a twin has them. A value is an object's
 * name, or "ref: " and a ref's. Each stash entry counts as a ref of its own, named for its commit.
 */
#ifndef WORKSPACE_GIT_REFS_H
#define WORKSPACE_GIT_REFS_H

#include "mirror/replica.h"
#include "workspace/git/table.h"

#define AUTO_GIT_REFS __attribute__((cleanup(git_refs_free)))
#define GIT_SYMBOLIC "ref: "
#define GIT_BRANCHES "refs/heads/"
#define GIT_STASHES "refs/stash/"
/* Where the sandbox's commits arrive when they cannot have their own branch. */
#define GIT_SANDBOX_BRANCHES "refs/heads/sandbox/"
/* The value of a file that git could not read either. */
#define GIT_BROKEN "broken"

/* Start from {0}. */
struct git_refs {
    struct git_table values; /* HEAD, the stash entries, and what git_ref_is_shared() */
    struct strv stash;       /* its reflog, oldest first, each line from its second word on */
    struct strv elsewhere;   /* the branches that other worktrees have checked out */
};

void git_refs_free(struct git_refs *refs);
/* The object that a value stands for, or NULL. */
const char *git_refs_resolve(const struct git_refs *refs, const char *value);
/* A well-formed name of a branch, tag, remote-tracking branch or notes. */
bool git_ref_is_shared(const char *name);

/* The value in a loose ref's file, for the caller to free. */
char *git_refs_parse_value(const char *text, size_t hash_size);
/* Adds what `refs` lacks. False if it is no packed-refs file, or too long a one. */
bool git_refs_parse_packed(struct git_refs *refs, const char *text, size_t hash_size);
void git_refs_parse_stash(struct git_refs *refs, const char *reflog, size_t hash_size);
/* Takes a line of `stash`, as the newest entry. */
void git_refs_add_stash(struct git_refs *refs, const char *line, size_t hash_size);
/* The place in `stash` of the entry with this commit; the count if there is none. */
size_t git_refs_find_stash(const struct git_refs *refs, const char *commit);

/* The commit at HEAD, for the caller to free; NULL if there is none, or only git can tell. */
char *git_refs_read_head(const struct replica *own, const struct replica *common, size_t hash_size);

/* These return 0, or -1 with errno set. */
int git_refs_read(struct git_refs *refs, const struct replica *twin, size_t hash_size);
/* Gives a twin's ref the value that it has in `source`. ESTALE if it has another than `from`. */
int git_refs_write(const struct replica *twin, const char *name, const char *from,
                   const struct git_refs *source, size_t hash_size);
/* Takes out of packed-refs each of these refs that has this value there. */
int git_refs_drop_packed(const struct replica *twin, const struct git_table *refs,
                         size_t hash_size);
/* Gives a branch's line in packed-refs another object. ENOENT if it has no line. */
int git_refs_repack(const struct replica *twin, const char *name, const char *object);

#endif
