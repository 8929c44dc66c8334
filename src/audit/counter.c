#include "audit/counter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Sets *index to where the name is, or belongs. */
static bool find(const struct counter *counter, const char *name, size_t *index)
{
    *index = 0;
    for (size_t high = counter->length; *index < high;) {
        const size_t middle = (*index + high) / 2;
        const int order = strncmp(name, counter->items[middle].name, COUNTER_NAME_MAX);
        if (order == 0) {
            *index = middle;
            return true;
        }
        if (order < 0)
            high = middle;
        else
            *index = middle + 1;
    }
    return false;
}

bool counter_has(const struct counter *counter, const char *name)
{
    size_t index;

    return find(counter, name, &index);
}

static struct counter_item *find_or_insert(struct counter *counter, const char *name)
{
    size_t index;

    if (find(counter, name, &index))
        return &counter->items[index];
    if (counter->length == COUNTER_NAMES_MAX)
        return &counter->others;
    counter->items = xreallocarray(counter->items, counter->length + 1, sizeof *counter->items);
    struct counter_item *slot = &counter->items[index];
    memmove(slot + 1, slot, (counter->length++ - index) * sizeof *slot);
    *slot = (struct counter_item){.name = xstrndup(name, COUNTER_NAME_MAX)};
    return slot;
}

struct counter_item *counter_add(struct counter *counter, const char *name)
{
    struct counter_item *count = find_or_insert(counter, name);

    count->times++;
    return count;
}

static int compare_most_first(const void *left, const void *right)
{
    const struct counter_item *a = left;
    const struct counter_item *b = right;

    return a->times == b->times ? strcmp(a->name, b->name) : a->times < b->times ? 1 : -1;
}

struct counter_item *counter_ranked(const struct counter *counter)
{
    struct counter_item *ranked = xcalloc(counter->length, sizeof *ranked);

    for (size_t i = 0; i < counter->length; i++)
        ranked[i] = counter->items[i];
    qsort(ranked, counter->length, sizeof *ranked, compare_most_first);
    return ranked;
}

void counter_describe(struct buf *out, const struct counter *counter, size_t max, bool with_times)
{
    AUTO_FREE struct counter_item *ranked = counter_ranked(counter);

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
