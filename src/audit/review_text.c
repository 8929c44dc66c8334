#include "audit/review.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "audit/describe.h"
#include "audit/review_data.h"
#include "base/say.h"
#include "base/text.h"

#define DIM "\x1b[2m"
#define BOLD "\x1b[1m"
#define PLAIN "\x1b[0m"

enum {
    DATE_LENGTH = sizeof "2026-12-25" - 1,
    SECOND_LENGTH = sizeof "2026-12-25T13:15:00" - 1,
    PENDING_MAX = 4 << 20,
    SCREEN_LINES = 30,
    FILES_SHOWN = 40, /* and half as many commits */
};

/* Output gathers in `pending`, and goes on from there to `stream` when that is full. */
struct printer {
    const struct review_options *options;
    struct buf pending;
    FILE *stream; /* stdout, or NULL until a temporary file is needed */
    bool failed;
    int64_t lines;
    char second[SECOND_LENGTH + 1]; /* as logged, and as last printed */
    struct short_text local;
};

static const char *const level_colours[LEVEL_COUNT] = {"", "\x1b[33m", "\x1b[31m", "\x1b[1;31m"};

static void add_styled(struct printer *printer, const char *style, const char *text)
{
    const bool styled = printer->options->colour && *style;

    if (styled)
        buf_add_text(&printer->pending, style);
    text_escape(&printer->pending, text);
    if (styled)
        buf_add_text(&printer->pending, PLAIN);
}

static void drain(struct printer *printer)
{
    if (!printer->stream)
        printer->stream = tmpfile();
    printer->failed |= !printer->stream ||
                       fwrite(buf_text(&printer->pending), 1, printer->pending.length,
                              printer->stream) != printer->pending.length ||
                       fflush(printer->stream) != 0;
    buf_clear(&printer->pending);
}

static void end_line(struct printer *printer)
{
    buf_add_char(&printer->pending, '\n');
    printer->lines++;
    if (printer->pending.length >= (printer->stream ? BUFSIZ * 8 : PENDING_MAX))
        drain(printer);
}

/* Returns whether the day has changed. */
static bool set_time(struct printer *printer, const char *time)
{
    if (*printer->local.text && strncmp(time, printer->second, SECOND_LENGTH) == 0)
        return false;
    const struct short_text before = printer->local;
    snprintf(printer->second, sizeof printer->second, "%s", time);
    printer->local = review_local_time(time);
    return strncmp(before.text, printer->local.text, DATE_LENGTH) != 0;
}

static void print_entry(void *context, const struct timeline_entry *entry)
{
    static const char *const marks[] = {
        [ENTRY_COMMAND] = " $ ",          [ENTRY_PROGRAM] = "     ",   [ENTRY_FOLDED] = "     + ",
        [ENTRY_REPORTED] = " reported: ", [ENTRY_EVENT] = " - ",       [ENTRY_ALERT] = " ! ",
        [ENTRY_OUTCOME] = "     = ",      [ENTRY_FAILURE] = "     = ",
    };
    struct printer *printer = context;
    const bool minor =
        entry->kind == ENTRY_PROGRAM || entry->kind == ENTRY_FOLDED || entry->kind == ENTRY_OUTCOME;

    if (entry->kind != ENTRY_FOLDED && set_time(printer, entry->time.text)) {
        buf_add(&printer->pending, printer->local.text, DATE_LENGTH);
        end_line(printer);
    }
    add_styled(printer, DIM,
               entry->kind == ENTRY_FOLDED ? "        " : printer->local.text + DATE_LENGTH + 1);
    buf_add_text(&printer->pending, marks[entry->kind]);
    if (entry->level > LEVEL_INFO) {
        add_styled(printer, level_colours[entry->level], level_name(entry->level));
        buf_add_char(&printer->pending, ' ');
    }
    add_styled(printer, minor && entry->level == LEVEL_INFO ? DIM : "", buf_text(&entry->text));
    end_line(printer);
}

static void print_origin(struct printer *printer, const char *origin)
{
    AUTO_STRV struct strv lines = {0};

    strv_split(&lines, origin ? origin : "", "\n");
    STRV_FOREACH(line, &lines) {
        buf_add_text(&printer->pending, "      ");
        add_styled(printer, "", line);
        end_line(printer);
    }
}

static void print_group(struct printer *printer, const struct alert_group *group, enum level level)
{
    /* The timeline has every warning. */
    const size_t shown = level == LEVEL_WARN && group->sample_count > 2 ? 2 : group->sample_count;
    int64_t rest = group->times;

    for (size_t i = 0; i < shown; i++) {
        const struct alert_sample *alert = &group->samples[i];
        AUTO_FREE char *text =
            xasprintf(" %s %s: %s", review_local_time(alert->time).text + DATE_LENGTH + 1,
                      group->rule, alert->text);
        buf_add_text(&printer->pending, "  ");
        add_styled(printer, level_colours[level], level_name(level));
        add_styled(printer, "", text);
        if (alert->times > 1)
            buf_printf(&printer->pending, " (%" PRId64 " times)", alert->times);
        end_line(printer);
        print_origin(printer, alert->origin);
        rest -= alert->times;
    }
    if (rest > 0) {
        buf_printf(&printer->pending, "      and %" PRId64 " more of this rule; see --type alert",
                   rest);
        end_line(printer);
    }
}

static void print_verdict(struct printer *printer, const struct review_data *review)
{
    AUTO_BUF struct buf verdict = {0};
    const enum level level = review_data_verdict(review, &verdict);

    add_styled(printer, BOLD, "Verdict: ");
    add_styled(printer, level_colours[level], buf_text(&verdict));
    end_line(printer);
}

static void print_overview(struct printer *printer, const struct review_data *review)
{
    AUTO_STRV struct strv rows = {0};

    print_verdict(printer, review);
    for (enum level level = LEVEL_CRITICAL; level > LEVEL_INFO; level--) {
        const struct level_stats *alerts = &review->stats.alerts[level];
        for (size_t i = 0; i < alerts->group_count; i++)
            print_group(printer, &alerts->groups[i], level);
    }
    end_line(printer);
    review_data_rows(review, &rows, FILES_SHOWN);
    for (size_t i = 0; i < rows.count; i += 2) {
        buf_printf(&printer->pending, "  %-9s ", rows.items[i]);
        add_styled(printer, "", rows.items[i + 1]);
        end_line(printer);
    }
}

/* The verdict comes first but is known last, so the timeline waits in `held`. */
static int print_in_order(struct printer *held, const struct review_data *review,
                          struct error *error)
{
    struct printer out = {.options = held->options, .stream = stdout};
    char chunk[BUFSIZ * 8];

    print_overview(&out, review);
    end_line(&out);
    add_styled(&out, BOLD, "Timeline");
    add_styled(&out, DIM, " (--all lists every event in full)");
    end_line(&out);
    drain(&out);
    if (held->stream) {
        rewind(held->stream);
        for (size_t got; (got = fread(chunk, 1, sizeof chunk, held->stream)) > 0;)
            fwrite(chunk, 1, got, stdout);
        held->failed |= ferror(held->stream) != 0;
    }
    fwrite(buf_text(&held->pending), 1, held->pending.length, stdout);
    if (held->lines > SCREEN_LINES) {
        end_line(&out);
        print_verdict(&out, review);
        drain(&out);
    }
    buf_free(&out.pending);
    if (held->failed)
        return error_set(error,
                         "the timeline is incomplete, as /tmp had no room for it; use --all");
    return 0;
}

static bool is_chosen(const struct review_options *options, const struct log_reader *reader)
{
    return record_level(reader->event) >= options->level &&
           (options->types.count == 0 ||
            strv_contains(&options->types, json_text_or(reader->event, "type", "")));
}

static void print_event(struct printer *printer, const struct review_data *review, struct buf *text)
{
    const struct log_reader *reader = &review->reader;
    const struct review_options *options = printer->options;
    const enum level level = record_level(reader->event);
    const char *type = json_text_or(reader->event, "type", "?");
    char label[64];

    buf_clear(text);
    if (options->form == REVIEW_EVENTS || options->containing)
        describe_event(text, reader->event);
    if (options->containing && !strcasestr(buf_text(text), options->containing))
        return;
    if (options->form == REVIEW_JSON) {
        log_line_add_escaped(&printer->pending, reader->line, reader->length);
        end_line(printer);
        return;
    }
    set_time(printer, json_text_or(reader->event, "time", ""));
    add_styled(printer, DIM, printer->local.text);
    snprintf(label, sizeof label, " %6" PRId64 " %-8s %-8s ", json_integer(reader->event, "seq"),
             level_name(level), type);
    add_styled(printer, level_colours[level], label);
    if (json_flag(reader->event, "reported"))
        buf_add_text(&printer->pending, "reported: ");
    add_styled(printer, "", buf_text(text));
    end_line(printer);
    if (text_equal(type, "alert")) {
        AUTO_FREE char *origin = timeline_origin(review->timeline, reader->event);
        print_origin(printer, origin);
    }
}

static void ignore_entry(void *context, const struct timeline_entry *entry)
{
    (void)context;
    (void)entry;
}

static int read_all(struct printer *printer, struct review_data *review, struct error *error)
{
    const struct review_options *options = printer->options;
    /* Only alerts need the timeline, for their origins. */
    const bool with_timeline =
        options->form == REVIEW_TIMELINE ||
        (options->form == REVIEW_EVENTS &&
         (options->level > LEVEL_INFO || strv_contains(&options->types, "alert")));
    AUTO_BUF struct buf text = {0};
    int result;

    do {
        while ((result = with_timeline ? review_data_next(review, error)
                                       : log_reader_next(&review->reader, error)) > 0) {
            if (options->form != REVIEW_TIMELINE && review->reader.event &&
                is_chosen(options, &review->reader))
                print_event(printer, review, &text);
        }
        if (printer->stream == stdout)
            drain(printer);
    } while (result == 0 && options->follow && !printer->failed &&
             (result = log_reader_wait(&review->reader, error)) > 0);
    return result;
}

int review_print(const char *folder, const struct review_history *history,
                 const struct review_options *options, struct error *error)
{
    const bool as_timeline = options->form == REVIEW_TIMELINE;
    const bool held_back = as_timeline && !options->follow;
    struct printer printer = {.options = options, .stream = held_back ? NULL : stdout};
    AUTO_REVIEW_DATA struct review_data review = {0};

    int result = review_data_open(&review, folder, as_timeline ? print_entry : ignore_entry,
                                  &printer, error);
    if (result == 0)
        result = read_all(&printer, &review, error);
    if (result == 0) {
        review_data_conclude(&review);
        if (as_timeline)
            review_data_complete_changes(&review, history);
        if (held_back) {
            result = print_in_order(&printer, &review, error);
        } else if (as_timeline) {
            end_line(&printer);
            print_overview(&printer, &review);
            drain(&printer);
        } else if (integrity_is_tampering(review.integrity)) {
            say("do not trust this log, it was %s", buf_text(&review.integrity_text));
        }
    }
    if (held_back && printer.stream)
        fclose(printer.stream);
    buf_free(&printer.pending);
    return result;
}
