#include "monitor/rate_limit.h"

#include <stdlib.h>

#include "base/text.h"

struct rate_limit *rate_limit_new(void)
{
    return xcalloc(1, sizeof(struct rate_limit));
}

void rate_limit_free(struct rate_limit *limit)
{
    for (size_t i = 0; limit && i < RATE_LIMIT_SUBJECTS_MAX; i++)
        free(limit->entries[i].subject);
    free(limit);
}

/* The subject's own entry, else a free one, else the oldest. */
static struct rate_limit_entry *entry_for(struct rate_limit *limit, const char *subject)
{
    struct rate_limit_entry *oldest = limit->entries;

    for (struct rate_limit_entry *entry = limit->entries;
         entry < limit->entries + RATE_LIMIT_SUBJECTS_MAX; entry++) {
        if (!entry->subject || text_equal(entry->subject, subject))
            return entry;
        if (entry->alerted_ms < oldest->alerted_ms)
            oldest = entry;
    }
    return oldest;
}

int64_t rate_limit_add(struct rate_limit *limit, const char *subject, int64_t now_ms)
{
    struct rate_limit_entry *entry = entry_for(limit, subject);
    const int64_t age = now_ms - entry->alerted_ms;
    int64_t count = 1;

    if (text_equal(entry->subject, subject)) {
        count = ++entry->repeats;
        if (age < RATE_LIMIT_QUIET_MS)
            return 0;
    } else if (entry->subject && age < RATE_LIMIT_HOLD_MS) {
        limit->others++;
        return 0;
    } else {
        limit->others += entry->repeats;
        alloc_replace(&entry->subject, subject);
    }
    entry->alerted_ms = now_ms;
    entry->repeats = 0;
    return count;
}

void rate_limit_reset(struct rate_limit *limit, int64_t now_ms)
{
    for (size_t i = 0; limit && i < RATE_LIMIT_SUBJECTS_MAX; i++)
        limit->entries[i].alerted_ms = now_ms - RATE_LIMIT_QUIET_MS;
}
