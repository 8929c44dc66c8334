#include "monitor/sighting.h"

#include <string.h>

#include "base/text.h"

void subject_add(struct buf *subject, const char *text)
{
    if (subject->length + strnlen(text, SUBJECT_MAX + 1) <= SUBJECT_MAX)
        buf_add_text(subject, text);
    else if (!text_ends(buf_text(subject), "..."))
        buf_add_text(subject, "...");
}

uint64_t subject_hash(const char *subject)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

    for (; *subject; subject++)
        hash = (hash ^ (uint8_t)*subject) * 0x100000001b3;
    return hash | 1;
}
