/*
 * A byte that could start a sequence is held until the next one shows what it is, and dropped if
 * that is unclear. So nothing that was let through can join later output into a sequence.
 */
#include "terminal/osc_filter.h"

#include <ctype.h>

#include "base/text.h"

enum {
    BELL = 0x07,
    CANCEL = 0x18,
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    C1_LEAD = 0xc2,
    C1_OSC = 0x9d,
};

/* Titles, colours, links, notifications and prompt marks. */
static bool is_harmless(const char *number)
{
    return text_in(number, WORDS("0", "1", "2", "4", "8", "9", "10", "11", "12", "99", "104", "110",
                                 "111", "112", "133", "777"));
}

static void begin_number(struct osc_filter *filter)
{
    *filter = (struct osc_filter){.state = OSC_IN_NUMBER};
}

/* Returns false if the byte must be looked at again, in the new state. */
static bool take_in_number(struct osc_filter *filter, unsigned char byte, struct buf *out)
{
    if (isdigit(byte) && filter->digits + 1 < sizeof filter->number) {
        filter->number[filter->digits++] = (char)byte;
        return true;
    }
    if ((byte == ';' || byte == BELL) && is_harmless(filter->number)) {
        buf_printf(out, "\033]%s%c", filter->number, byte);
        filter->state = OSC_TEXT;
        return true;
    }
    filter->state = OSC_DROPPING;
    return false;
}

static bool take_second(struct osc_filter *filter, unsigned char byte, struct buf *out)
{
    const bool escape = filter->state == OSC_AFTER_ESCAPE;
    const bool belongs = escape ? byte >= ' ' && byte < DELETE : (byte & 0xc0) == 0x80;

    filter->state = OSC_TEXT;
    if (byte == (escape ? ']' : C1_OSC)) {
        begin_number(filter);
    } else if (belongs) {
        buf_add_char(out, (char)(escape ? ESCAPE : C1_LEAD));
        buf_add_char(out, (char)byte);
    }
    return belongs;
}

static bool take(struct osc_filter *filter, unsigned char byte, struct buf *out)
{
    switch (filter->state) {
    case OSC_TEXT:
        if (byte == ESCAPE || byte == C1_LEAD)
            filter->state = byte == ESCAPE ? OSC_AFTER_ESCAPE : OSC_AFTER_C2;
        else
            buf_add_char(out, (char)byte);
        return true;
    case OSC_IN_NUMBER:
        return take_in_number(filter, byte, out);
    case OSC_DROPPING:
        if (byte == ESCAPE)
            filter->state = OSC_DROPPING_AFTER_ESCAPE;
        else if (byte == BELL || byte == CANCEL)
            filter->state = OSC_TEXT;
        return true;
    case OSC_DROPPING_AFTER_ESCAPE:
        filter->state = byte == '\\' ? OSC_TEXT : OSC_AFTER_ESCAPE;
        return byte == '\\';
    default:
        return take_second(filter, byte, out);
    }
}

void osc_filter_run(struct osc_filter *filter, const char *bytes, size_t count, struct buf *out)
{
    for (size_t i = 0; i < count;)
        i += take(filter, (unsigned char)bytes[i], out);
}
