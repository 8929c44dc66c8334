/* Our end's state, and the rounds in which it leads the far end: ask, plan, transfer, commit. */
#ifndef MIRROR_ROUND_H
#define MIRROR_ROUND_H

#include <pthread.h>

#include "mirror/plan.h"

enum {
    ROUND_GATHER_MS = 25, /* for a burst of changes to end */
};

enum round_state {
    ROUND_GREETING,
    ROUND_NONE,
    ROUND_ASKING,
    ROUND_COMMITTING,
};

struct mirror {
    /* Shared between the threads. */
    pthread_t thread;
    pthread_mutex_t mutex;
    struct mirror_status status;
    atomic_uint_fast64_t tickets;
    atomic_bool wants_rescan; /* for the next flush to begin */
    int wake, news;

    /* From here on, all is the mirror's thread's alone. */
    struct mirror_rules rules;
    bool breaks_locks;
    char *only, *archive;
    struct strv in_place;
    int64_t inward_max;

    struct file_inventory inventory;
    struct wire wire;
    struct sender sender;
    uint64_t receipts;
    bool is_stranger; /* the far side is not the archive's, and has yet to tell all it has */

    enum round_state state;
    int answers_due, descents;
    size_t prompt_left; /* transfers that must end before the round does */
    int64_t round_ms, rescan_ms, progress_ms;

    uint64_t flushed, flushing; /* tickets, which differ while a flush is under way */
    int flush_rounds, partial_rounds;
    size_t owed; /* items that it still waits for */
    bool is_partial;
    size_t unfetched;
    struct error example;
    /* Why the far side cannot be written. The mirror stops once that ticket is done. */
    struct error refusal;
    uint64_t last_ticket;

    struct transfer_queue batch; /* what has arrived, and is not installed yet */
    int64_t batch_memory;
    int batch_files, receiving;
    bool is_broken;
    int64_t growth, staged; /* of our folder, and of what is on its way there */
    uint64_t bytes_left;
};

void round_start(struct mirror *mirror);
/* Has the next round start by that time. */
void round_start_by(struct mirror *mirror, int64_t time);
void round_end(struct mirror *mirror);
/* Brings mirror_status() up to date. */
void round_publish(struct mirror *mirror, bool has_failed);

/* The transfer of the path that a message starts with, or NULL. */
struct file_transfer *round_find_transfer(struct mirror *mirror, struct reader *message,
                                          enum mirror_way way);
void round_count_progress(struct mirror *mirror, struct file_transfer *transfer, int64_t left);
/* Takes note of a transfer's outcome, and frees it. */
void round_conclude(struct mirror *mirror, struct file_transfer *transfer);
void round_on_sent(void *context, struct file_transfer *transfer);

/* These return false for a message that no honest far end sends. */
bool round_on_welcome(struct mirror *mirror, struct reader *message);
bool round_on_entry(struct mirror *mirror, struct reader *message);
bool round_on_answered(struct mirror *mirror);
bool round_on_result(struct mirror *mirror, struct reader *message);

#endif
