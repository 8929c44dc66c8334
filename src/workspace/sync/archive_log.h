/* The archive on disk: a record for each change to a node, of which the last one counts. */
#ifndef WORKSPACE_SYNC_ARCHIVE_LOG_H
#define WORKSPACE_SYNC_ARCHIVE_LOG_H

#include "workspace/sync/archive.h"

/* Reads the log into an empty archive, or starts one, and keeps it open. */
int archive_open(struct archive *archive, const char *path, struct error *error);
/* Returns how many of the bytes are whole records. */
size_t archive_parse(struct archive *archive, const char *bytes, size_t count);

/* These queue a record: of a node as it is, and of its removal, which the second carries out. */
void archive_save(struct archive *archive, struct node *node);
void archive_forget(struct archive *archive, struct node *node);
/* Writes what is queued, or keeps it for the next call. Returns 0, or -1 with errno set. */
int archive_flush(struct archive *archive);
/* The same, with the flags of every node, and shortens a log that has grown long. */
int archive_checkpoint(struct archive *archive);

#endif
