/* The nested repositories that an index names, read again only when the index has changed. */
#ifndef WORKSPACE_SWEEP_INDEX_H
#define WORKSPACE_SWEEP_INDEX_H

#include "workspace/sweep.h"

/* Puts their paths into index->data, each with its NUL. False if git would find one that we cannot.
 */
bool sweep_index_read(struct sweep *sweep, const char *git_dir, struct item *index);

#endif
