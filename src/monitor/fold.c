#include "monitor/fold.h"

#include <stdlib.h>

#include "base/text.h"

struct fold *fold_new(void)
{
    return xcalloc(1, sizeof(struct fold));
}

void fold_free(struct fold *fold)
{
    for (size_t i = 0; fold && i < FOLD_SUBJECTS_MAX; i++)
        free(fold->entries[i].subject);
    free(fold);
}

/* The subject's own entry, else a free one, else the oldest. */
static struct fold_entry *entry_for(struct fold *fold, const char *subject)
{
    struct fold_entry *oldest = fold->entries;

    for (struct fold_entry *entry = fold->entries; entry < fold->entries + FOLD_SUBJECTS_MAX;
         entry++) {
        if (!entry->subject || text_equal(entry->subject, subject))
            return entry;
        if (entry->alerted_ms < oldest->alerted_ms)
            oldest = entry;
    }
    return oldest;
}

int64_t fold_add(struct fold *fold, const char *subject, int64_t now_ms)
{
    struct fold_entry *entry = entry_for(fold, subject);
    const int64_t age = now_ms - entry->alerted_ms;
    int64_t count = 1;

    if (text_equal(entry->subject, subject)) {
        count = ++entry->repeats;
        if (age < FOLD_QUIET_MS)
            return 0;
    } else if (entry->subject && age < FOLD_HOLD_MS) {
        fold->others++;
        return 0;
    } else {
        fold->others += entry->repeats;
        alloc_replace(&entry->subject, subject);
    }
    entry->alerted_ms = now_ms;
    entry->repeats = 0;
    return count;
}

void fold_reopen(struct fold *fold, int64_t now_ms)
{
    for (size_t i = 0; fold && i < FOLD_SUBJECTS_MAX; i++)
        fold->entries[i].alerted_ms = now_ms - FOLD_QUIET_MS;
}
