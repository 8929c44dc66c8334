/*
 * The sessions as `watch` lists them, and the facts under the list. CPU is of the last second,
 * where 100% is one processor, and leaves the services out. MEMORY leaves the file cache out. GPU
 * is the busiest card's load, other programs' included. ALERTS counts from WARN up.
 */
#ifndef PANEL_TABLE_H
#define PANEL_TABLE_H

#include "panel/live.h"

#define TABLE_ROWS_EACH 2
#define TABLE_FACT_ROWS 5

/* Which columns the window has room for, and how wide the name is then. */
struct table {
    int name_width;
    unsigned columns; /* a bit for each */
};

struct table table_plan(bool with_gpu);
void table_draw_heads(const struct table *table, int row);
void table_draw_session(const struct table *table, int row, const struct live *live, bool selected);
void table_draw_facts(int row, const struct live *live);

#endif
