/*
 * Answers in a terminal's place, so that a program that nobody watches does not wait. It offers
 * kitty's keyboard protocol, so that Shift-Enter works in Claude Code once a terminal that has it
 * attaches. Pure.
 */
#ifndef SCREEN_QUERIES_H
#define SCREEN_QUERIES_H

#include "screen/state.h"

/* Appends the answer, if this is a query that has one. No answer repeats text of the query's. */
void queries_answer(const struct screen_state *state, const struct sequence *item, struct buf *out);

#endif
