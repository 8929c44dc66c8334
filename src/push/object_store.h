/*
 * The judge's scratch repository, held in memory: the commits and tags of a pushed pack, and of
 * the workspace. The agent writes both, so an object counts only if it hashes to the id asked for.
 * No configuration, graft, replacement, commit graph or alternate is read, and no link followed.
 */
#ifndef PUSH_OBJECT_STORE_H
#define PUSH_OBJECT_STORE_H

#include "push/judge.h"
#include "push/receive_pack.h"

struct object_store;

/* Borrows the request's pack, and the folders. */
struct object_store *object_store_open(const struct push_request *request,
                                       struct judge_objects objects);
void object_store_free(struct object_store *store);

/* The object's contents for the caller to free, if it is of that type ("commit", "tag"). */
char *object_store_read(struct object_store *store, const char *id, const char *type);
/* The same for a "tree" too, which is looked for only in the workspace. */
bool object_store_read_bytes(struct object_store *store, const char *id, const char *type,
                             struct buf *out);
bool object_store_is_pushed(const struct object_store *store, const char *id);
/* Whether the pushed pack has a commit or tag that could not be read, and so has no known id. */
bool object_store_has_unread(const struct object_store *store);

#endif
