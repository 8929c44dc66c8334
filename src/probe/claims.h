/*
 * The watched files that a mirror is reading or replacing at this moment. Inotify names no process,
 * and the engines' seccomp profiles refuse the sidecar fanotify, which would. So a mirror says what
 * it is about to touch, and the queue of events is emptied just before and just after.
 *
 * The sandbox can make a mirror read a file whenever it likes, by touching it. So no claim covers
 * a read(2): the mirror is given a copy that was made through a memory map, which inotify does not
 * see, and only the closing of the file is put down to it.
 */
#ifndef PROBE_CLAIMS_H
#define PROBE_CLAIMS_H

#include <pthread.h>

#include "probe/watchlist.h"

struct file_claim {
    pthread_t holder;
    bool writes;
    struct file_identity file;
    struct file_identity folder;
    char *name;
};

/* Start from {0}. */
struct file_claims {
    struct file_claim *items;
    size_t count;
};

/*
 * For the calling thread, and only if the list watches that path below `top`. `reader` is as in
 * struct replica_observer.
 */
void claims_add(struct file_claims *claims, const struct watchlist *list, int top, const char *path,
                int reader);
/* Ends the calling thread's. */
void claims_release(struct file_claims *claims);
/* Whether an event is a mirror's. `name` is the event's, if `watched` is a folder. */
bool claims_explain(const struct file_claims *claims, const struct watch_entry *watched,
                    const char *name, uint32_t mask);
/* Whether a name is one that a mirror is using on the way to the real one. */
bool claims_explain_draft(const struct file_claims *claims, const struct watch_entry *folder,
                          const char *name);
void claims_free(struct file_claims *claims);

#endif
