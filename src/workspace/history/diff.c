#include "workspace/history/diff.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "workspace/git/replay.h"
#include "workspace/history/ledger.h"
#include "workspace/history/patch.h"

#define BATCH_BYTES (32 * MIB)

enum {
    BATCH_FILES = 2000,
    BOUNDED_LINES = 200,
    BOUNDED_WIDTH = 1000,
};

/* One file's patch, or only a remark. */
struct diff_item {
    const struct change *change;
    mode_t before; /* of a file or link, or else 0 */
    mode_t after;
    const char *remark; /* why it is not shown, or NULL */
};

struct diff {
    const struct selection *selection;
    struct diff_style style;
    bool is_terminal;
    bool colour;
    size_t lines; /* those past the bound included */
    struct diff_item items[BATCH_FILES];
    struct patch patches[BATCH_FILES];
    size_t count;
    int64_t bytes;
};

/* Tabs stay, as code is unreadable without them. */
static void add_escaped(struct buf *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length; at++) {
        size_t run = 0;

        while (at + run < length && text[at + run] && text[at + run] != '\t')
            run++;
        AUTO_FREE char *part = xstrndup(text + at, run);
        text_escape(out, part);
        at += run;
        if (at < length)
            buf_add_text(out, text[at] ? "\t" : "\\x00");
    }
}

static void print_line(struct diff *diff, const char *prefix, const char *text, size_t length)
{
    const bool is_cut = diff->style.bounded && length > BOUNDED_WIDTH;
    const char mark = *(*prefix ? prefix : text);
    const char *colour = mark == '+' ? "32" : mark == '-' ? "31" : mark == '#' ? "33" : NULL;
    AUTO_BUF struct buf line = {0};

    if (++diff->lines > BOUNDED_LINES && diff->style.bounded)
        return;
    if (diff->colour && colour)
        buf_printf(&line, "\033[%sm", colour);
    buf_add_text(&line, prefix);
    if (diff->is_terminal || *prefix)
        add_escaped(&line, text, is_cut ? BOUNDED_WIDTH : length);
    else
        buf_add(&line, text, length);
    if (is_cut)
        buf_printf(&line, " [and %zu more bytes]", length - BOUNDED_WIDTH);
    buf_add_text(&line, diff->colour && colour ? "\033[m\n" : "\n");
    (void)fwrite(line.data, 1, line.length, diff->style.out);
}

static void print_lines(struct diff *diff, const char *prefix, const struct buf *text)
{
    for (size_t at = 0; at < text->length;) {
        const char *line = text->data + at, *end = memchr(line, '\n', text->length - at);
        const size_t length = end ? (size_t)(end - line) : text->length - at;

        print_line(diff, prefix, line, length);
        at += length + 1;
    }
}

static void PRINTF_LIKE(3, 4)
    print_note(struct diff *diff, const struct change *change, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *line = change && change->hold
                               ? xasprintf("%s (held: %s)", text, hold_reason(change->hold))
                               : xstrdup(text);
    print_line(diff, diff->style.stat ? " " : "# ", line, strlen(line));
}

static const char *verb_of(const struct change *change)
{
    return !change->before.mode ? "added" : !change->after.mode ? "deleted" : "changed";
}

static size_t count_marks(const struct buf *hunks, char mark)
{
    size_t count = 0;

    for (size_t i = 1; i < hunks->length; i++)
        count += hunks->data[i - 1] == '\n' && hunks->data[i] == mark;
    return count;
}

static void print_item(struct diff *diff, const struct diff_item *item, const struct patch *patch)
{
    const struct change *change = item->change;
    AUTO_FREE char *path = selection_path(&change->key);
    AUTO_BUF struct buf text = {0};
    const char *remark = item->remark;

    if (!remark && patch->is_binary && (diff->is_terminal || diff->style.stat))
        remark = "binary";
    if (!remark && item->before && item->after && patch->hunks.length == 0 &&
        !((item->before ^ item->after) & S_IXUSR))
        remark = item->before == item->after ? "only its time" : "only its permissions";
    if (remark) {
        print_note(diff, change, "%s: %s, %s", path, verb_of(change), remark);
    } else if (diff->style.stat) {
        print_note(diff, change, "%s: %s, +%zu -%zu", path, verb_of(change),
                   count_marks(&patch->hunks, '+'), count_marks(&patch->hunks, '-'));
    } else {
        if (change->hold)
            print_note(diff, change, "%s", path);
        patch_add_header(&text, path, item->before, item->after, patch);
        buf_add(&text, buf_text(&patch->hunks), patch->hunks.length);
        print_lines(diff, change->key.kind == CHANGE_FILE ? "" : "#   ", &text);
    }
}

static int flush(struct diff *diff, struct error *error)
{
    const int result = patch_compare(diff->selection->history, diff->patches, diff->count, error);

    for (size_t i = 0; i < diff->count; i++) {
        if (result == 0)
            print_item(diff, &diff->items[i], &diff->patches[i]);
        patch_free(&diff->patches[i]);
    }
    diff->count = 0;
    diff->bytes = 0;
    return result;
}

/* What a hold would replace may be kept nowhere but in the user's folder. */
static bool read_before(const struct selection *selection, const struct change *change,
                        struct buf *out)
{
    struct stamp stamp;

    if (*change->before.stored || change->key.kind != CHANGE_FILE)
        return history_read(selection->history, &change->before, out) == 0;
    if (replica_read(&selection->user, change->key.name, out, &stamp) < 0)
        return false;
    const struct version found = history_describe(&stamp);
    return change->hold == HOLD_CONFLICT || version_alike(&found, &change->before);
}

/* Returns why the versions are not to be shown, or NULL. */
static const char *read_versions(const struct selection *selection, const struct diff_item *item,
                                 struct patch *patch)
{
    const struct change *change = item->change;

    /* Editors' settings are often ignored, and what is held as a conflict was never judged. */
    if (change->ignored && (!change->hold || change->hold == HOLD_CLONE ||
                            change->hold == HOLD_IGNORED || change->hold == HOLD_WIPE))
        return "ignored by git";
    if ((item->before && change->before.size > PATCH_FILE_MAX) ||
        (item->after && change->after.size > PATCH_FILE_MAX))
        return "too large to show";
    patch->before.max = patch->after.max = PATCH_FILE_MAX + 1;
    if ((item->before && !read_before(selection, change, &patch->before)) ||
        (item->after && history_read(selection->history, &change->after, &patch->after) < 0)) {
        patch_free(patch);
        return "not shown, as a version of it is not kept";
    }
    return NULL;
}

static void add_item(struct diff *diff, struct diff_item item)
{
    struct patch *patch = &diff->patches[diff->count];

    if (!item.remark)
        item.remark = read_versions(diff->selection, &item, patch);
    diff->bytes += (int64_t)(patch->before.length + patch->after.length);
    diff->items[diff->count++] = item;
}

static bool has_change_below(const struct selection *selection, const struct change *folder)
{
    for (const struct change *next = folder + 1;
         next < selection->changes + selection->count && next->key.kind == folder->key.kind &&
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
static void add_file(struct diff *diff, const struct change *change)
{
    const mode_t before = patchable(change->before.mode), after = patchable(change->after.mode);

    if (change->hold && !hold_can_apply(change->hold)) {
        add_item(diff, (struct diff_item){change, .remark = "never applied"});
    } else if (change->hold == HOLD_REPOSITORY && text_equal(path_name(change->key.name), ".git")) {
        add_item(diff, (struct diff_item){change, .remark = "with no settings or hooks"});
    } else if (before && after && S_ISLNK(before) != S_ISLNK(after)) {
        add_item(diff, (struct diff_item){change, .before = before});
        add_item(diff, (struct diff_item){change, .after = after});
    } else if (before || after) {
        add_item(diff, (struct diff_item){change, before, after, NULL});
    } else if ((change->before.mode && change->after.mode) ||
               !has_change_below(diff->selection, change)) {
        add_item(diff, (struct diff_item){change, .remark = "a folder"});
    }
}

static void print_ref(struct diff *diff, const struct change *change)
{
    const struct replay replay = {&diff->selection->user, diff->selection->history,
                                  .dry_run = true};
    AUTO_STRV struct strv lines = {0};
    AUTO_BUF struct buf patch = {.max = PATCH_FILE_MAX};

    replay_describe(&replay, change, &lines);
    for (size_t i = 0; i < lines.count; i++)
        print_note(diff, i == 0 ? change : NULL, "%s", lines.items[i]);
    if (!change->hold || change->hold == HOLD_CLONE || diff->style.stat)
        return;
    replay_show_held(&replay, change, &patch);
    print_lines(diff, "#   ", &patch);
    if (patch.overflowed)
        print_note(diff, NULL, "the rest of its patches is too large to show");
}

static void print_git(struct diff *diff)
{
    const struct selection *selection = diff->selection;
    size_t staged = 0, held = 0;

    for (size_t i = 0; i < selection->count; i++) {
        const struct change *change = &selection->changes[i];

        if (change->key.kind == CHANGE_REF)
            print_ref(diff, change);
        if (change->key.kind == CHANGE_STAGED && !selection_has_later(selection, i))
            *(change->hold ? &held : &staged) += 1;
    }
    if (staged)
        print_note(diff, NULL, "staged entries: %zu changed", staged);
    if (held)
        print_note(diff, NULL, "staged entries: %zu held", held);
}

int diff_print(const struct selection *selection, struct diff_style style, struct error *error)
{
    AUTO_FREE struct diff *diff = xcalloc(1, sizeof *diff);

    diff->selection = selection;
    diff->style = style;
    diff->is_terminal = isatty(fileno(style.out));
    diff->colour = say_wants_colour(fileno(style.out));
    for (size_t i = 0; i < selection->count; i++) {
        const struct change *change = &selection->changes[i];

        if (change->key.kind == CHANGE_FILE || (change->key.kind == CHANGE_STATE && change->hold))
            add_file(diff, change);
        if ((diff->count + 2 > BATCH_FILES || diff->bytes > BATCH_BYTES) && flush(diff, error) < 0)
            return -1;
    }
    if (flush(diff, error) < 0)
        return -1;
    print_git(diff);
    if (style.bounded && diff->lines > BOUNDED_LINES)
        say("%zu more lines are not shown; for all: claude-sandbox diff %s",
            diff->lines - BOUNDED_LINES, selection->head->options.id);
    return 0;
}

/* What an earlier session held is that session's change. */
static bool is_own(const struct selection *selection, const struct change *change)
{
    return selection->request->session || (!change->carried && !selection->head->options.undoes);
}

static bool is_any(const struct selection *selection, const struct change *change)
{
    (void)selection, (void)change;
    return true;
}

int changes_diff(const struct changes_request *request, struct error *error)
{
    AUTO_SELECTION struct selection last_changed = {0}, selection = {0};
    const char *where = request->paths->count ? " there" : "";
    struct changes_request named = *request;

    if (!request->session) {
        if (selection_open(&last_changed, request, is_own, error) < 0)
            return -1;
        if (!selection_latest(&last_changed))
            return error_set(error, "no session has a history in %s; name a SESSION or a --repo",
                             request->project->identity);
        named.session = selection_latest(&last_changed)->options.id;
    }
    if (selection_open(&selection, &named, is_any, error) < 0)
        return -1;
    if (last_changed.head && last_changed.head != selection_latest(&last_changed))
        say("session %s changed nothing%s; the latest that did: claude-sandbox diff %s",
            named.session, where, last_changed.head->options.id);
    else if (selection.count == 0)
        say("session %s changed nothing%s", selection.head->options.id, where);
    return diff_print(&selection, (struct diff_style){stdout, .stat = request->stat}, error);
}
