/* Counts by name, in bounded memory: the sandbox chooses the names. Start from {0}. */
#ifndef AUDIT_COUNTER_H
#define AUDIT_COUNTER_H

#include "base/buf.h"

#define COUNTER_NAMES_MAX 2048
#define COUNTER_NAME_MAX 300

struct counter_item {
    char *name;
    int64_t times;
    int64_t sent; /* these two are the caller's to add to */
    int64_t received;
};

struct counter {
    struct counter_item *items; /* in order of name */
    size_t length;
    struct counter_item others; /* all whose names found no room */
};

/* Counts one more. The result holds until the next call. */
struct counter_item *counter_add(struct counter *counter, const char *name);
bool counter_has(const struct counter *counter, const char *name);
/* A copy of the items with the most frequent first, for the caller to free; it shares the names. */
struct counter_item *counter_ranked(const struct counter *counter);
/* Appends the `max` most frequent names: "cc (12), ld and 3 more". */
void counter_describe(struct buf *out, const struct counter *counter, size_t max, bool with_times);
void counter_free(struct counter *counter);

#endif
