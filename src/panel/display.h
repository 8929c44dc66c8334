/*
 * Drawing on the terminal's other screen, with ncurses. The terminal is raw. It honours NO_COLOR,
 * keeps to ASCII where the locale is not UTF-8, and takes an unknown TERM for a VT100.
 */
#ifndef PANEL_DISPLAY_H
#define PANEL_DISPLAY_H

#include <stdbool.h>

#include "base/error.h"

/*
 * A sandbox may have changed the palette, so that a colour is the background's. What the user must
 * read before answering therefore has none.
 */
enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_BAR,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_RED,
};

/* A key and what it does. A list of them ends with {0}; one without a key is left out. */
struct hint {
    const char *key;
    const char *action;
};

/* A terminal that takes no output is waited for only until `interrupt` is readable. */
int display_open(int interrupt, struct error *error);
void display_close(void);

int display_rows(void);
int display_columns(void);
/* Adopts the terminal's size, and returns whether that has changed. */
bool display_resize(void);
/* Makes the next frame assume nothing of what the terminal shows. */
void display_forget(void);

/* A frame is drawn between these two. The second is false if the terminal is gone. */
void display_begin(void);
bool display_end(void);

/* Text is escaped, and shortened to `width` and to the margin. Returns the column after it. */
int display_text(int row, int column, int width, enum style style, const char *text);
PRINTF_LIKE(4, 5)
int display_printf(int row, int column, enum style style, const char *format, ...);
/* The same, for text that ends before `end`. Returns its first column. */
int display_right(int row, int end, enum style style, const char *text);
/* The top row. `right` has precedence. */
void display_title(const char *left, const char *right);
/* A line across the screen, with a label at its right end unless that is NULL. */
void display_rule(int row, const char *label);
/* Marks the selected row of a list, whose text starts at DISPLAY_INDENT. */
void display_pointer(int row);
#define DISPLAY_INDENT 3
/* The bottom row. Those at the end of the list go if there is no room. */
void display_hints(const struct hint *hints);

#endif
