/* Keeps one rule from flooding the record: repeats are counted, and reported together later. */
#ifndef MONITOR_FOLD_H
#define MONITOR_FOLD_H

#include <stddef.h>
#include <stdint.h>

#define FOLD_SUBJECTS_MAX 32
#define FOLD_QUIET_MS ((int64_t)10 * 60 * 1000) /* between alerts about one subject */
#define FOLD_HOLD_MS ((int64_t)60 * 1000)       /* for which a subject keeps its place */
#define FOLD_OTHERS "others of the kind"

struct fold {
    struct fold_entry {
        char *subject;
        int64_t alerted_ms;
        int64_t repeats;
    } entries[FOLD_SUBJECTS_MAX];
    int64_t others; /* repeats whose subject found no place, or lost it */
};

struct fold *fold_new(void);
void fold_free(struct fold *fold);

/* Returns how many sightings an alert now stands for, or 0 if this one was only counted. */
int64_t fold_add(struct fold *fold, const char *subject, int64_t now_ms);
/* Makes the next sighting of every subject an alert again. Accepts NULL. */
void fold_reopen(struct fold *fold, int64_t now_ms);

#endif
