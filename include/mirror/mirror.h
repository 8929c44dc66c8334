/*
 * Keeps a folder of ours and one beside a remote sandbox alike, over a socket to the sidecar.
 *
 * A mirror decides nothing. Our folder is one that a local sandbox would have mounted, so whoever
 * reads it takes it for hostile already, and the mirror is just one more writer there. The far end
 * is hostile too: nothing that it says leads outside the folder, through a link, or past `flow`.
 *
 * Files, links and folders cross, with their permissions and, but for folders, their mtimes. Owners
 * and set-id bits do not, hard links become copies, and what the sandbox made unreadable becomes
 * readable to its owner. FIFOs, sockets and devices do not cross, and one that takes a file's place
 * on the far side does not delete ours. Names are compared by their bytes, so our folder must not
 * be on a filesystem that ignores case.
 *
 * A mirror stops, and says why, past `inward_max` or when a disk is full. If that is the far one,
 * it first fetches what is there.
 *
 * Each mirror has a thread, on which its callbacks run. The functions here are for one other
 * thread, and none but mirror_free() waits.
 */
#ifndef MIRROR_MIRROR_H
#define MIRROR_MIRROR_H

#include "mirror/replica.h"

enum mirror_flow {
    MIRROR_NEITHER, /* each side keeps what it has, and a folder is neither entered nor watched */
    MIRROR_OUTWARD, /* ours is sent, even over a change; what only the far side has stays there */
    MIRROR_BOTH,
};

/* Paths are relative to the folder. Any member may be NULL. */
struct mirror_rules {
    /*
     * NULL: everything flows outward. `mode` says what kind of entry either side has there. It is
     * asked often, and a new answer counts from the next change there or the next flush. What does
     * not flow is never deleted, so a folder that holds some outlasts its deletion on the other
     * side.
     */
    enum mirror_flow (*flow)(void *context, const char *path, mode_t mode);
    /* Names, such as CACHEDIR.TAG. `flow` is asked again for a folder in which one comes or goes.
     */
    const char *const *markers;
    /*
     * Both sides have changed this since they were last alike, and to different ends. The far
     * side's version takes the place of ours once this has returned. It is called within a batch,
     * and either version may be a deletion.
     */
    void (*on_conflict)(void *context, const char *path);
    /* Around each batch of changes to our folder, so that a reader need not see half of one. */
    void (*begin_batch)(void *context);
    void (*end_batch)(void *context);
    /* Whether a file is replaced as git does it: only while PATH.lock can be made, and is held. */
    bool (*takes_lock)(void *context, const char *path);
    /* The far side now has the version of ours that had this stamp. */
    void (*on_delivery)(void *context, const char *path, const struct stamp *stamp);
    void *context;
};

struct mirror_options {
    const char *folder;
    const char *only;        /* the one file in it that is mirrored, and stays a file; or NULL */
    struct file_owner owner; /* of what is made in our folder */
    /*
     * A file that keeps what both sides last had, or NULL if the far side starts empty. A far side
     * that is not the one of the archive, as when its volume was removed, has deleted nothing.
     */
    const char *archive;
    /* Files that are mounted by themselves there, and so are rewritten and never replaced. */
    const struct strv *in_place;
    bool breaks_locks;  /* nothing runs there until the first flush is done, so they are stale */
    int64_t inward_max; /* bytes that the far side may make our folder grow by; 0: no limit */
    struct mirror_rules rules;
    int socket; /* whose other end has gone to mirror_serve(); the mirror takes it */
    int news;   /* an eventfd, written whenever mirror_status() may have changed; borrowed */
};

struct mirror_status {
    uint64_t flushed;     /* the latest ticket that is done */
    int64_t bytes_left;   /* that are known to be due, either way */
    size_t unfetched;     /* paths whose change on the far side that flush could not bring here */
    struct error example; /* one of those, and why */
    struct error failure; /* its text is empty unless the mirror has stopped for good */
};

struct mirror;

/* It copies the options, but for what `rules` points to. */
struct mirror *mirror_start(const struct mirror_options *options, struct error *error);
/*
 * Returns a ticket, which is done once each side has all that the other had at this call, but for
 * what cannot be read, or stays locked for two seconds: see `unfetched`. It goes through both
 * folders, since inotify does not tell of a write through a memory map or another hard link.
 */
uint64_t mirror_flush(struct mirror *mirror);
/* The same on inotify's word alone, for folders in which no sandbox has written since the start. */
uint64_t mirror_catch_up(struct mirror *mirror);
struct mirror_status mirror_status(struct mirror *mirror);
/* Stops at once, whatever the link is doing, and saves the archive. */
void mirror_free(struct mirror *mirror);

#endif
