/*
 * Tells of reads by other processes than this one. The sync reads the private copy's files on a
 * thread of ours, and inotify would not tell that from the sandbox. fanotify does, and since Linux
 * 5.13 it needs no privilege. It names a file by its handle; see name_to_handle_at(2).
 */
#ifndef PROBE_READ_WATCH_H
#define PROBE_READ_WATCH_H

#include "base/buf.h"

/*
 * Watches a file, following no link at its end, and appends its handle. Opens `*group` if that is
 * -1: closing one takes milliseconds, which most sessions need not spend. False if the kernel or
 * the filesystem cannot do it.
 */
bool read_watch_add(int *group, const char *path, struct buf *handle);
/* Reads once, and returns whether there was anything. A NULL handle says that some were lost. */
bool read_watch_take(int group, void (*on_read)(void *context, const void *handle, size_t size),
                     void *context);

#endif
