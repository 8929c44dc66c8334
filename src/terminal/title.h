/*
 * The window's title, which the sandbox shares with our notice. The sandbox's titles and its use of
 * the terminal's stack of them are followed at all times. While a notice stands they take effect
 * only here, and afterwards the terminal is brought up to date. So the sandbox cannot remove the
 * notice. In tmux this is the pane's title, which the default status line shows. Pure.
 */
#ifndef TERMINAL_TITLE_H
#define TERMINAL_TITLE_H

#include "base/buf.h"

#define TITLE_MAX 256
#define TITLE_STACK_MAX 8

struct title_text {
    bool known; /* false for the title from before the sandbox set one */
    char text[TITLE_MAX];
};

/* Start from {0}. */
struct title {
    struct title_text notice, current, stack[TITLE_STACK_MAX];
    size_t depth;
    size_t terminal_depth; /* during a notice: how many of the sandbox's the terminal has... */
    size_t common_depth;   /* ...and how many of those are still in `stack` */
};

/* Each function appends what the terminal is to get. */

/* Looks at an OSC's content. Returns true if that is dealt with, and must not be passed. */
bool title_intercept(struct title *title, const char *content, struct buf *out);
/* `which` is XTWINOPS's: 0 for both, 1 for the icon's name and 2 for the window's. */
void title_push(struct title *title, unsigned which, struct buf *out);
void title_pop(struct title *title, unsigned which, struct buf *out);

/* NULL ends the notice. */
void title_set_notice(struct title *title, const char *text, struct buf *out);
void title_repeat_notice(const struct title *title, struct buf *out);

#endif
