/* Passes a timeline's entries on to whoever shows them, and folds exact repeats. */
#ifndef AUDIT_REPEAT_FILTER_H
#define AUDIT_REPEAT_FILTER_H

#include "audit/timeline_entry.h"

/* Start from the first two fields. */
struct repeat_filter {
    timeline_sink *sink;
    void *context;
    struct timeline_entry last;
    int64_t repeats;
};

void repeat_filter_add(struct repeat_filter *filter, const struct timeline_entry *entry);
/* Says how often the last entry was repeated, if it was. */
void repeat_filter_flush(struct repeat_filter *filter);
void repeat_filter_free(struct repeat_filter *filter);

#endif
