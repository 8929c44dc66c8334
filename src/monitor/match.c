#include "monitor/match.h"

#include <string.h>

#include "base/text.h"

void subject_add(struct buf *subject, const char *text)
{
    if (subject->length + strnlen(text, SUBJECT_MAX + 1) <= SUBJECT_MAX)
        buf_add_text(subject, text);
    else if (!text_ends(buf_text(subject), "..."))
        buf_add_text(subject, "...");
}
