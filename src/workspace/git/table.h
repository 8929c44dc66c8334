/* Texts by name, in the order of their names. Quickest if they are added in that order. */
#ifndef WORKSPACE_GIT_TABLE_H
#define WORKSPACE_GIT_TABLE_H

#include "base/alloc.h"

#define AUTO_GIT_TABLE __attribute__((cleanup(git_table_free)))
/* Declares `row` as each in turn. The table must not change meanwhile. */
#define GIT_TABLE_FOREACH(row, table)                                                              \
    for (const struct git_row *row = (table)->rows;                                                \
         (row) && (row) < (table)->rows + (table)->count; (row)++)

struct git_row {
    char *name;
    char *value;
};

/* Start from {0}. */
struct git_table {
    struct git_row *rows;
    size_t count;
};

/* Lends the value until that row changes; NULL if there is none. */
const char *git_table_get(const struct git_table *table, const char *name);
/* It copies both. A NULL value removes the row. */
void git_table_set(struct git_table *table, const char *name, const char *value);
void git_table_merge(struct git_table *table, const struct git_table *other);
void git_table_free(struct git_table *table);

#endif
