/*
 * An inventory on disk: a header, and then an item's state each time that it changes. A kill can
 * only cut the last record short. The format is this machine's own. Nothing waits for the disk, so
 * the log is not made for a power cut.
 *
 * If an end is killed between a rename and its record, and that file changes again before the next
 * start, the change is reported as a conflict. So is a file that a kill interrupts while it is
 * rewritten in place.
 */
#ifndef MIRROR_STATE_LOG_H
#define MIRROR_STATE_LOG_H

#include "mirror/inventory.h"

/*
 * Reads the log `name` in `folder`, a descriptor that it takes. One that is missing, damaged or
 * was kept for another folder counts as empty. One that another end has open is read, and no more.
 */
void state_log_open(struct file_inventory *inventory, int folder, const char *name);
void state_log_add(const struct item *item);
/* Writes what was added. It must precede any step that a new start would need to know of. */
void state_log_flush(struct file_inventory *inventory);
/* Replaces the log with the present state. */
void state_log_rewrite(struct file_inventory *inventory);
/* Rewrites the log if most of it is out of date. */
void state_log_tidy(struct file_inventory *inventory);

#endif
