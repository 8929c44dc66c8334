#include "workspace/git/table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Sets `place` to where the row is, or would be. */
static bool find(const struct git_table *table, const char *name, size_t *place)
{
    size_t low = 0;

    for (size_t high = table->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(table->rows[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *place = low;
    return low < table->count && strcmp(table->rows[low].name, name) == 0;
}

const char *git_table_get(const struct git_table *table, const char *name)
{
    size_t place;

    return find(table, name, &place) ? table->rows[place].value : NULL;
}

void git_table_set(struct git_table *table, const char *name, const char *value)
{
    size_t place;
    const bool found = find(table, name, &place);

    if (found) {
        struct git_row *row = &table->rows[place];

        alloc_replace(&row->value, value);
        if (!value) {
            free(row->name);
            memmove(row, row + 1, (--table->count - place) * sizeof *row);
        }
    } else if (value) {
        /* The room doubles whenever the count is a power of two. */
        if ((table->count & (table->count - 1)) == 0)
            table->rows = xreallocarray(table->rows, 2 * table->count + 1, sizeof *table->rows);
        struct git_row *row = &table->rows[place];
        memmove(row + 1, row, (table->count++ - place) * sizeof *row);
        *row = (struct git_row){xstrdup(name), xstrdup(value)};
    }
}

void git_table_merge(struct git_table *table, const struct git_table *other)
{
    GIT_TABLE_FOREACH(row, other)
        git_table_set(table, row->name, row->value);
}

void git_table_free(struct git_table *table)
{
    GIT_TABLE_FOREACH(row, table) {
        free(row->name);
        alloc_free(row->value);
    }
    free(table->rows);
    *table = (struct git_table){0};
}
