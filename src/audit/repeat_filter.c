#include "audit/repeat_filter.h"

#include "audit/describe.h"
#include "base/text.h"

/* Two texts that were clipped may differ in what was left out. */
static bool is_repeat(const struct timeline_entry *last, const struct timeline_entry *entry)
{
    return entry->kind == last->kind && entry->kind != ENTRY_FOLDED &&
           entry->level == last->level && last->text.length > 0 &&
           text_equal(buf_text(&entry->text), buf_text(&last->text)) &&
           !text_ends(buf_text(&entry->text), DESCRIBE_CLIP_END);
}

void repeat_filter_add(struct repeat_filter *filter, const struct timeline_entry *entry)
{
    if (is_repeat(&filter->last, entry)) {
        filter->repeats++;
        return;
    }
    repeat_filter_flush(filter);
    filter->sink(filter->context, entry);
    timeline_entry_copy(&filter->last, entry);
}

void repeat_filter_flush(struct repeat_filter *filter)
{
    struct timeline_entry *entry = &filter->last;

    if (filter->repeats == 0)
        return;
    entry->kind = ENTRY_FOLDED;
    entry->level = LEVEL_INFO;
    buf_clear(&entry->text);
    buf_add_text(&entry->text, "the same, ");
    describe_count(&entry->text, filter->repeats, "more time");
    filter->repeats = 0;
    filter->sink(filter->context, entry);
}

void repeat_filter_free(struct repeat_filter *filter)
{
    buf_free(&filter->last.text);
}
