/* Keeps one rule from flooding the record: repeats are counted, and reported together later. */
#ifndef MONITOR_RATE_LIMIT_H
#define MONITOR_RATE_LIMIT_H

#include <stddef.h>
#include <stdint.h>

#define RATE_LIMIT_SUBJECTS_MAX 32 /* so at most this many alerts a minute from one rule */
#define RATE_LIMIT_QUIET_MS ((int64_t)10 * 60 * 1000) /* between alerts about one subject */
#define RATE_LIMIT_HOLD_MS ((int64_t)60 * 1000)       /* for which a subject keeps its place */
#define RATE_LIMIT_OTHERS "others of the kind"

struct rate_limit {
    struct rate_limit_entry {
        char *subject;
        int64_t alerted_ms;
        int64_t repeats;
    } entries[RATE_LIMIT_SUBJECTS_MAX];
    int64_t others; /* repeats whose subject found no place, or lost it */
};

struct rate_limit *rate_limit_new(void);
void rate_limit_free(struct rate_limit *limit);

/* Returns how many matches an alert now stands for, or 0 if this one was only counted. */
int64_t rate_limit_add(struct rate_limit *limit, const char *subject, int64_t now_ms);
/* Makes the next match of every subject an alert again. Accepts NULL. */
void rate_limit_reset(struct rate_limit *limit, int64_t now_ms);

#endif
