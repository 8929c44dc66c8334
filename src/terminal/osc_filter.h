/*
 * Keeps the sandbox off the terminal's clipboard. Of the "operating system command" sequences it
 * passes only those known to be harmless, since several besides OSC 52 reach the clipboard. Pure.
 */
#ifndef TERMINAL_OSC_FILTER_H
#define TERMINAL_OSC_FILTER_H

#include "base/buf.h"

/* Start from {0}. */
struct osc_filter {
    enum {
        OSC_TEXT,
        OSC_AFTER_ESCAPE,
        OSC_AFTER_C2, /* which starts a C1 control in UTF-8 */
        OSC_IN_NUMBER,
        OSC_DROPPING,
        OSC_DROPPING_AFTER_ESCAPE,
    } state;
    char number[8];
    size_t digits;
};

/* Appends what may be shown. A sequence may be split anywhere between calls. */
void osc_filter_run(struct osc_filter *filter, const char *bytes, size_t count, struct buf *out);

#endif
