/* A repository's refs, read from its files: no git runs, and no link is followed. */
#ifndef WORKSPACE_GIT_REFS_H
#define WORKSPACE_GIT_REFS_H

#include "workspace/tree.h"

#define GIT_REFS_MAX 200000

/* Appends "NAME OBJECT" for each ref, HEAD too, sorted. Malformed ones are passed over. */
void git_refs_read(struct strv *refs, const struct tree *tree, const char *git_dir,
                   const char *common_dir);
/* Appends those in the text of a packed-refs file. */
void git_refs_parse_packed(struct strv *refs, const char *text);

/* The object of a ref in such a list, or NULL. */
const char *git_refs_find(const struct strv *refs, const char *name);
/* The parts of one of its entries. The caller frees the name. */
char *git_refs_name(const char *entry);
const char *git_refs_object(const char *entry);

#endif
