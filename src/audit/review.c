#include "audit/review.h"

#include <string.h>
#include <time.h>

#include "audit/describe.h"
#include "audit/summary.h"

enum {
    COMMAND_SHOWN = 300,
};

int review_open(struct review *review, const char *folder, entry_sink *sink, void *context,
                struct error *error)
{
    review->story = story_new(sink, context);
    return scan_open(&review->scan, folder, error);
}

int review_next(struct review *review, struct error *error)
{
    const int result = scan_next(&review->scan, error);
    const cJSON *event = review->scan.event;

    if (result > 0 && event) {
        story_add(review->story, event);
        struct alert_case *opened = tally_add(&review->tally, event);
        if (opened)
            opened->origin = story_origin(review->story, event);
    }
    return result;
}

void review_conclude(struct review *review)
{
    story_finish(review->story);
    review->integrity = scan_conclude(&review->scan, NULL, &review->integrity_text);
}

enum level review_verdict(const struct review *review, struct buf *out)
{
    static const char *const verdicts[LEVEL_COUNT] = {
        "Nothing suspicious was seen",
        "Nothing hostile was seen, but something odd",
        "Probably hostile: read the alerts before you use this work",
        "Hostile activity: do not trust this work",
    };
    const bool tampered = integrity_is_tampering(review->integrity);
    const enum level worst = review->tally.worst;

    buf_add_text(out, tampered ? "The log was tampered with: do not trust it" : verdicts[worst]);
    buf_add_text(out, " (");
    summary_alert_counts(out, &review->tally);
    buf_add_text(out, review->integrity == INTEGRITY_LIVE       ? " so far)"
                      : review->integrity == INTEGRITY_UNSEALED ? "; the log is unsealed)"
                                                                : ")");
    return tampered ? LEVEL_CRITICAL : worst;
}

void review_rows(const struct review *review, struct strv *rows)
{
    const struct tally *tally = &review->tally;
    AUTO_BUF struct buf text = {0};

    buf_add_text(&text, json_text_or(tally->start, "session", ""));
    if (json_text(tally->start, "repository"))
        buf_printf(&text, " in %s", json_text(tally->start, "repository"));
    summary_add_row(rows, "session", &text);
    describe_words(&text, json_get(tally->start, "command"));
    describe_clip(&text, 0, COMMAND_SHOWN);
    summary_add_row(rows, "command", &text);
    if (tally->start)
        buf_printf(&text, "began %s",
                   review_local_time(json_text_or(tally->start, "time", "")).text);
    if (tally->end) {
        buf_add_text(&text, tally->start ? ", " : "");
        summary_ending(&text, tally);
    }
    summary_add_row(rows, "time", &text);
    buf_add_text(&text, json_text_or(tally->end, "reason", ""));
    summary_add_row(rows, "reason", &text);
    summary_rows(rows, tally);
    counter_describe(&text, &tally->peaks, tally->peaks.length, false);
    summary_add_row(rows, "peak use", &text);
    buf_add_text(&text, buf_text(&review->integrity_text));
    summary_add_row(rows, "log", &text);
}

void review_free(struct review *review)
{
    scan_close(&review->scan);
    tally_free(&review->tally);
    story_free(TAKE(review->story));
    buf_free(&review->integrity_text);
}

struct short_text review_local_time(const char *timestamp)
{
    struct short_text result = {"0000-00-00 00:00:00"};
    struct tm parts = {0};

    if (strptime(timestamp, "%Y-%m-%dT%H:%M:%S", &parts)) {
        const time_t moment = timegm(&parts);
        if (localtime_r(&moment, &parts))
            strftime(result.text, sizeof result.text, "%F %T", &parts);
    }
    return result;
}
