#include "workspace/history/diff.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/say.h"
#include "base/text.h"
#include "workspace/git/replay.h"
#include "workspace/history/compare.h"
#include "workspace/history/ledger.h"

enum {
    BOUNDED_LINES = 200,
    BOUNDED_WIDTH = 1000,
    STAGED_SHOWN_MAX = 50, /* each costs a run of git */
};

struct diff {
    const struct selection *selection;
    struct diff_style style;
    bool is_terminal;
    bool colour;
    size_t lines; /* those past the bound included */
    size_t staged_shown;
};

static void mark_partial(const struct diff *diff)
{
    if (diff->style.is_partial)
        *diff->style.is_partial = true;
}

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

static void print_item(void *context, const struct diff_item *item)
{
    struct diff *diff = context;
    const struct change *change = item->change;
    const struct patch *patch = item->patch;
    AUTO_FREE char *path = selection_path(&change->key);
    AUTO_FREE char *verb = item->renamed
                               ? xasprintf("renamed from %s", item->renamed->change->key.name)
                               : xstrdup(verb_of(change));
    AUTO_BUF struct buf text = {0};
    const char *remark = item->remark;

    if (!remark && patch->is_binary &&
        (diff->is_terminal || diff->style.stat || diff->style.is_partial))
        remark = "binary";
    if (remark && item->after)
        mark_partial(diff);
    if (diff_item_is_void(item))
        remark = item->before == item->after ? "only its time" : "only its permissions";
    if (remark) {
        print_note(diff, change, "%s: %s, %s", path, verb, remark);
    } else if (diff->style.stat) {
        print_note(diff, change, "%s: %s, +%" PRId64 " -%" PRId64, path, verb, patch->insertions,
                   patch->deletions);
    } else {
        if (change->hold)
            print_note(diff, change, "%s", path);
        patch_add_header(&text, path, item->before, item->after, patch);
        buf_add(&text, buf_text(&patch->hunks), patch->hunks.length);
        print_lines(diff, "", &text);
    }
}

static void print_from_git(struct diff *diff, const struct buf *text, bool is_whole)
{
    print_lines(diff, "#   ", text);
    if (is_whole)
        return;
    mark_partial(diff);
    print_note(diff, NULL,
               text->overflowed ? "the rest is too large to show" : "git cannot show it");
}

static void print_ref(struct diff *diff, const struct change *change)
{
    const struct replay replay = {.user = &diff->selection->user,
                                  .source = diff->selection->history};
    AUTO_STRV struct strv lines = {0};
    AUTO_BUF struct buf patch = {.max = PATCH_FILE_MAX};

    replay_describe(&replay, change, &lines);
    for (size_t i = 0; i < lines.count; i++)
        print_note(diff, i == 0 ? change : NULL, "%s", lines.items[i]);
    if (!change->hold || change->hold == HOLD_CLONE || diff->style.stat)
        return;
    print_from_git(diff, &patch, replay_show_held(&replay, change, &patch));
}

static int compare_with_key(const void *key, const void *change)
{
    return change_key_compare(key, &((const struct change *)change)->key);
}

/* Whether an entry of the index is just the file that the diff has shown. */
static bool repeats_file(const struct selection *selection, const struct change *staged)
{
    AUTO_FREE char *path = selection_path(&staged->key);
    const struct change *file =
        bsearch(&(struct change_key){CHANGE_FILE, NULL, path}, selection->changes, selection->count,
                sizeof *file, compare_with_key);
    AUTO_BUF struct buf bytes = {.max = PATCH_FILE_MAX};

    return file && history_read(selection->history, &file->after, &bytes) == 0 &&
           replay_stages_file(staged, file->after.mode, &bytes);
}

/* The next commit or checkout takes what is staged, which may differ from the work tree's file. */
static void print_staged(struct diff *diff, const struct change *change)
{
    const struct replay replay = {.user = &diff->selection->user,
                                  .source = diff->selection->history};
    AUTO_FREE char *path = selection_path(&change->key);
    AUTO_BUF struct buf text = {.max = PATCH_FILE_MAX};

    if (!change->hold || change->hold == HOLD_CLONE || diff->style.stat || !change->after.value ||
        repeats_file(diff->selection, change))
        return;
    print_note(diff, change, "%s, as it is staged: %s", path, change->after.value);
    if (diff->staged_shown++ < STAGED_SHOWN_MAX)
        print_from_git(diff, &text, replay_show_staged(&replay, change, &text));
    else
        mark_partial(diff);
}

static void print_git(struct diff *diff)
{
    const struct selection *selection = diff->selection;
    size_t staged = 0, held = 0;

    for (size_t i = 0; i < selection->count; i++) {
        const struct change *change = &selection->changes[i];

        if (change->key.kind == CHANGE_REF)
            print_ref(diff, change);
        if (change->key.kind == CHANGE_STATE && change->hold)
            print_note(diff, change, "%s%s%s: never applied; finish or abort it in the sandbox",
                       change->key.name, *change->key.repository ? " in " : "",
                       change->key.repository);
        if (change->key.kind != CHANGE_STAGED || selection_has_later(selection, i))
            continue;
        *(change->hold ? &held : &staged) += 1;
        print_staged(diff, change);
    }
    if (staged)
        print_note(diff, NULL, "staged entries: %zu changed", staged);
    if (held)
        print_note(diff, NULL, "staged entries: %zu held", held);
}

int diff_print(const struct selection *selection, struct diff_style style, struct error *error)
{
    struct diff diff = {
        .selection = selection,
        .style = style,
        .is_terminal = isatty(fileno(style.out)),
        .colour = say_wants_colour(fileno(style.out)),
    };
    const struct comparison comparison = {
        .history = selection->history,
        .user = &selection->user,
        .changes = selection->changes,
        .count = selection->count,
        .counts_only = style.stat,
        .visit = print_item,
        .context = &diff,
    };

    if (compare_changes(&comparison, error) < 0)
        return -1;
    print_git(&diff);
    if (style.bounded && diff.lines > BOUNDED_LINES)
        say("%zu more lines are not shown; for all: claude-sandbox diff %s",
            diff.lines - BOUNDED_LINES, selection->head->options.id);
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
