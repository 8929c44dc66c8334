#include "audit/counter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct count *find_or_insert(struct counter *counter, const char *name)
{
    size_t low = 0;

    for (size_t high = counter->length; low < high;) {
        const size_t middle = (low + high) / 2;
        const int order = strncmp(name, counter->items[middle].name, COUNTER_NAME_MAX);
        if (order == 0)
            return &counter->items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    if (counter->length == COUNTER_NAMES_MAX)
        return &counter->others;
    counter->items = xreallocarray(counter->items, counter->length + 1, sizeof *counter->items);
    struct count *slot = &counter->items[low];
    memmove(slot + 1, slot, (counter->length++ - low) * sizeof *slot);
    *slot = (struct count){.name = xstrndup(name, COUNTER_NAME_MAX)};
    return slot;
}

struct count *counter_add(struct counter *counter, const char *name)
{
    struct count *count = find_or_insert(counter, name);

    count->times++;
    return count;
}

static int compare_most_first(const void *left, const void *right)
{
    const struct count *a = left;
    const struct count *b = right;

    return a->times == b->times ? strcmp(a->name, b->name) : a->times < b->times ? 1 : -1;
}

struct count *counter_ranked(const struct counter *counter)
{
    struct count *ranked = xcalloc(counter->length, sizeof *ranked);

    for (size_t i = 0; i < counter->length; i++)
        ranked[i] = counter->items[i];
    qsort(ranked, counter->length, sizeof *ranked, compare_most_first);
    return ranked;
}

void counter_describe(struct buf *out, const struct counter *counter, size_t max, bool with_times)
{
    AUTO_FREE struct count *ranked = counter_ranked(counter);

    for (size_t i = 0; i < counter->length && i < max; i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        buf_add_text(out, ranked[i].name);
        if (with_times && ranked[i].times > 1)
            buf_printf(out, " (%" PRId64 ")", ranked[i].times);
    }
    if (counter->length > max) {
        buf_printf(out, " and %s%zu more", counter->others.times > 0 ? "over " : "",
                   counter->length - max);
    }
}

void counter_free(struct counter *counter)
{
    for (size_t i = 0; i < counter->length; i++)
        free(counter->items[i].name);
    free(counter->items);
    *counter = (struct counter){0};
}
