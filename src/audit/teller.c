#include "audit/teller.h"

#include "audit/describe.h"
#include "base/text.h"

void entry_copy(struct entry *entry, const struct entry *from)
{
    struct buf text = entry->text;

    buf_clear(&text);
    buf_add(&text, from->text.data, from->text.length);
    *entry = *from;
    entry->text = text;
}

/* Two texts that were clipped may differ in what was left out. */
static bool is_repeat(const struct entry *last, const struct entry *entry)
{
    return entry->kind == last->kind && entry->kind != ENTRY_FOLDED &&
           entry->level == last->level && last->text.length > 0 &&
           text_equal(buf_text(&entry->text), buf_text(&last->text)) &&
           !text_ends(buf_text(&entry->text), DESCRIBE_CLIP_END);
}

void teller_add(struct teller *teller, const struct entry *entry)
{
    if (is_repeat(&teller->last, entry)) {
        teller->repeats++;
        return;
    }
    teller_flush(teller);
    teller->sink(teller->context, entry);
    entry_copy(&teller->last, entry);
}

void teller_flush(struct teller *teller)
{
    struct entry *entry = &teller->last;

    if (teller->repeats == 0)
        return;
    entry->kind = ENTRY_FOLDED;
    entry->level = LEVEL_INFO;
    buf_clear(&entry->text);
    buf_add_text(&entry->text, "the same, ");
    describe_count(&entry->text, teller->repeats, "more time");
    teller->repeats = 0;
    teller->sink(teller->context, entry);
}

void teller_free(struct teller *teller)
{
    buf_free(&teller->last.text);
}
