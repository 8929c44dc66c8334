#include "workspace/history/compare.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/history/ledger.h"
#include "workspace/history/numstat.h"

#define BATCH_BYTES (32 * MIB)
#define NOT_COUNTED "not counted"

enum {
    BATCH_FILES = 2000,
    /* A rename is only found within a batch. */
    COUNTED_BATCH_FILES = 50000,
};

struct batch {
    const struct comparison *comparison;
    struct diff_item *items;
    struct patch *patches;
    size_t count;
    int64_t bytes;
    int64_t deadline_ms; /* 0: none */
};

bool compare_skips_ignored(const struct change *change)
{
    /* Editors' settings are often ignored, and what is held as a conflict was never judged. */
    return change->ignored && (!change->hold || change->hold == HOLD_CLONE ||
                               change->hold == HOLD_IGNORED || change->hold == HOLD_WIPE);
}

bool diff_item_is_void(const struct diff_item *item)
{
    const struct buf *before = &item->patch->before, *after = &item->patch->after;

    return !item->remark && item->before && item->after &&
           !((item->before ^ item->after) & S_IXUSR) && before->length == after->length &&
           memcmp(buf_text(before), buf_text(after), after->length) == 0;
}

static int count_lines(const struct batch *batch, struct error *error)
{
    const int result = numstat_count(batch->comparison->history, batch->patches, batch->count,
                                     batch->deadline_ms, error);

    for (size_t i = 0; i < batch->count; i++) {
        const struct patch *patch = &batch->patches[i];

        if (patch->source)
            batch->items[i].renamed = &batch->items[patch->source - batch->patches];
        if (!batch->items[i].remark && !patch->is_counted)
            batch->items[i].remark = NOT_COUNTED;
    }
    return batch->deadline_ms ? 0 : result;
}

static int flush(struct batch *batch, struct error *error)
{
    const struct comparison *comparison = batch->comparison;
    const int result = comparison->counts_only ? count_lines(batch, error)
                                               : patch_compare(comparison->history, batch->patches,
                                                               batch->count, error);

    for (size_t i = 0; result == 0 && i < batch->count; i++) {
        if (!batch->patches[i].has_moved)
            comparison->visit(comparison->context, &batch->items[i]);
    }
    for (size_t i = 0; i < batch->count; i++)
        patch_free(&batch->patches[i]);
    /* Whoever is in a hurry gets one batch's worth. */
    if (batch->deadline_ms)
        batch->deadline_ms = clock_ms();
    batch->count = 0;
    batch->bytes = 0;
    return result;
}

/* What a hold would replace may be kept nowhere but in the user's folder. */
static bool read_before(const struct comparison *comparison, const struct change *change,
                        struct buf *out)
{
    struct stamp stamp;

    if (*change->before.stored)
        return history_read(comparison->history, &change->before, out) == 0;
    if (replica_read(comparison->user, change->key.name, out, &stamp) < 0)
        return false;
    const struct version found = history_describe(&stamp);
    return (change->hold == HOLD_CONFLICT && !comparison->counts_only) ||
           version_alike(&found, &change->before);
}

/* Returns why the versions are not to be compared, or NULL. */
static const char *read_versions(const struct batch *batch, const struct diff_item *item,
                                 struct patch *patch)
{
    const struct comparison *comparison = batch->comparison;
    const struct change *change = item->change;

    if (compare_skips_ignored(change))
        return "ignored by git";
    if ((item->before && change->before.size > PATCH_FILE_MAX) ||
        (item->after && change->after.size > PATCH_FILE_MAX))
        return "too large to show";
    if (comparison->counts_only && change->before.has_moved_on)
        return NOT_COUNTED ", as you changed it too";
    if (batch->deadline_ms && batch->deadline_ms <= clock_ms())
        return NOT_COUNTED;
    patch->before.max = patch->after.max = PATCH_FILE_MAX + 1;
    if ((item->before && !read_before(comparison, change, &patch->before)) ||
        (item->after && history_read(comparison->history, &change->after, &patch->after) < 0)) {
        patch_free(patch);
        return "not shown, as a version of it is not kept";
    }
    /* A hold must not vanish in a rename whose other half has crossed. */
    const bool may_be_rename = !change->hold || change->hold == HOLD_CLONE;
    patch->is_added = may_be_rename && !item->before;
    patch->is_deleted = may_be_rename && !item->after;
    return NULL;
}

static void add_item(struct batch *batch, struct diff_item item)
{
    struct patch *patch = &batch->patches[batch->count];

    if (!item.remark)
        item.remark = read_versions(batch, &item, patch);
    item.patch = patch;
    batch->bytes += (int64_t)(patch->before.length + patch->after.length);
    batch->items[batch->count++] = item;
}

static bool has_change_below(const struct comparison *comparison, const struct change *folder)
{
    for (const struct change *next = folder + 1;
         next < comparison->changes + comparison->count && next->key.kind == folder->key.kind &&
         text_starts(next->key.name, folder->key.name);
         next++) {
        if (!text_is_empty(path_below(next->key.name, folder->key.name)))
            return true;
    }
    return false;
}

static mode_t patchable(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode) ? mode : 0;
}

/* Adds two items at most. */
static void add_file(struct batch *batch, const struct change *change)
{
    const mode_t before = patchable(change->before.mode), after = patchable(change->after.mode);

    if (change->hold && !hold_can_apply(change->hold)) {
        add_item(batch, (struct diff_item){change, .remark = "never applied"});
    } else if (change->hold == HOLD_REPOSITORY && text_equal(path_name(change->key.name), ".git")) {
        add_item(batch, (struct diff_item){change, .remark = "with no settings or hooks"});
    } else if (before && after && S_ISLNK(before) != S_ISLNK(after)) {
        add_item(batch, (struct diff_item){change, .before = before});
        add_item(batch, (struct diff_item){change, .after = after});
    } else if (before || after) {
        add_item(batch, (struct diff_item){change, .before = before, .after = after});
    } else if ((change->before.mode && change->after.mode) ||
               !has_change_below(batch->comparison, change)) {
        add_item(batch, (struct diff_item){change, .remark = "a folder"});
    }
}

int compare_changes(const struct comparison *comparison, struct error *error)
{
    const size_t most = comparison->counts_only ? COUNTED_BATCH_FILES : BATCH_FILES;
    const size_t capacity = MIN(2 * comparison->count + 2, most);
    AUTO_FREE struct diff_item *items = xcalloc(capacity, sizeof *items);
    AUTO_FREE struct patch *patches = xcalloc(capacity, sizeof *patches);
    struct batch batch = {
        .comparison = comparison,
        .items = items,
        .patches = patches,
        .deadline_ms = comparison->patience_ms ? clock_ms() + comparison->patience_ms : 0,
    };

    for (size_t i = 0; i < comparison->count; i++) {
        const struct change *change = &comparison->changes[i];

        if (change->key.kind == CHANGE_FILE)
            add_file(&batch, change);
        if ((batch.count + 2 > capacity || batch.bytes > BATCH_BYTES) && flush(&batch, error) < 0)
            return -1;
    }
    return flush(&batch, error);
}
