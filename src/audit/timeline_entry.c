#include "audit/timeline_entry.h"

void timeline_entry_copy(struct timeline_entry *entry, const struct timeline_entry *from)
{
    struct buf text = entry->text;

    buf_clear(&text);
    buf_add(&text, from->text.data, from->text.length);
    *entry = *from;
    entry->text = text;
}
