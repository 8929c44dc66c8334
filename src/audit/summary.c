#include "audit/summary.h"

#include <inttypes.h>

#include "audit/change_list.h"
#include "audit/describe.h"
#include "audit/token_totals.h"
#include "base/say.h"
#include "base/text.h"
#include "base/units.h"

enum {
    NAMES_SHOWN = 6,
    LINES_SHOWN = 5,
    FILES_SHOWN = 10, /* and half as many commits */
    ALLOWS_SHOWN = 3,
    ALERT_TEXT_SHOWN = 200,
};

void summary_add_row(struct strv *rows, const char *label, struct buf *text)
{
    if (text->length > 0) {
        strv_add(rows, label);
        strv_add_owned(rows, buf_take(text));
    }
}

static void add_lines(struct strv *rows, const char *label, const struct counter *counter,
                      size_t max)
{
    AUTO_FREE struct counter_item *ranked = counter_ranked(counter);
    AUTO_BUF struct buf text = {0};

    for (size_t i = 0; i < counter->length && i < max; i++) {
        buf_add_text(&text, ranked[i].name);
        summary_add_row(rows, i == 0 ? label : "", &text);
    }
    if (counter->length > max)
        buf_printf(&text, "and %zu more", counter->length - max);
    summary_add_row(rows, "", &text);
}

static void add_commands(struct strv *rows, const struct log_stats *stats)
{
    AUTO_BUF struct buf text = {0};

    describe_count(&text, stats->programs, "program");
    buf_add_text(&text, " run");
    if (stats->tool_calls > 0) {
        buf_add_text(&text, ", ");
        describe_count(&text, stats->tool_calls, "tool call");
        buf_add_text(&text, " reported");
    }
    if (stats->failed_calls > 0)
        buf_printf(&text, ", of which %" PRId64 " failed", stats->failed_calls);
    summary_add_row(rows, "commands", &text);
}

static void add_files(struct strv *rows, const struct log_stats *stats, int64_t listed)
{
    const cJSON *files = stats->files;
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv lines = {0};
    struct counter runnable = {0};

    if (json_get(stats->changes, "files")) {
        describe_changes(&text, stats->changes);
    } else if (json_flag(files, "partial")) {
        buf_printf(&text, "at least %" PRId64 " changed (not every file was compared)",
                   json_integer(files, "changed"));
    } else if (json_get(files, "changed")) {
        buf_printf(&text, "%" PRId64 " changed", json_integer(files, "changed"));
    }
    summary_add_row(rows, "files", &text);
    change_list_files(&lines, stats, listed);
    STRV_FOREACH(line, &lines)
        strv_add_all(rows, WORDS("", line));

    JSON_FOREACH(path, json_get(files, "runnable")) {
        if (cJSON_IsString(path))
            counter_add(&runnable, path->valuestring);
    }
    if (runnable.length > 0)
        buf_add_text(&text, "read before you run them: ");
    counter_describe(&text, &runnable, 2 * (size_t)NAMES_SHOWN, false);
    counter_free(&runnable);
    summary_add_row(rows, "", &text);
}

static void add_commits(struct strv *rows, const struct log_stats *stats, int64_t listed)
{
    const cJSON *files = stats->files;
    const int64_t commits = json_integer(files, "commits");
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv lines = {0};

    change_list_commits(&lines, stats, listed);
    for (size_t i = 0; i < lines.count; i++)
        strv_add_all(rows, WORDS(i == 0 ? "commits" : "", lines.items[i]));
    if (commits > 0 && lines.count == 0) {
        buf_printf(&text, "%" PRId64 ": ", commits);
        if (commits > 1)
            buf_printf(&text, "%.10s to ", json_text_or(files, "first_commit", "?"));
        buf_printf(&text, "%.10s", json_text_or(files, "last_commit", "?"));
    }
    summary_add_row(rows, "commits", &text);
    buf_add_text(&text, json_text_or(files, "branch", ""));
    summary_add_row(rows, "branch", &text);
    buf_add_text(&text, json_text_or(files, "kept", ""));
    summary_add_row(rows, "clone", &text);
}

static void add_tokens(struct strv *rows, const cJSON *usage)
{
    AUTO_BUF struct buf text = {0};

    if (usage)
        token_totals_describe(&text, usage);
    summary_add_row(rows, "tokens", &text);
    JSON_FOREACH(model, json_get(usage, "models")) {
        token_totals_describe_model(&text, model);
        summary_add_row(rows, "", &text);
    }
}

/* The held paths with the reason at `first`, which is the first of that reason. */
static void add_held_group(struct strv *rows, const char *label, const struct strv *paths,
                           const struct strv *reasons, size_t first)
{
    AUTO_BUF struct buf text = {0};
    struct counter group = {0};

    for (size_t i = first; i < paths->count && i < reasons->count; i++) {
        if (text_equal(reasons->items[i], reasons->items[first]))
            counter_add(&group, paths->items[i]);
    }
    counter_describe(&text, &group, 2 * (size_t)NAMES_SHOWN, false);
    counter_free(&group);
    buf_printf(&text, " (%s)", reasons->items[first]);
    summary_add_row(rows, label, &text);
}

/* What has not reached the user's folder. */
static void add_held(struct strv *rows, const struct log_stats *stats)
{
    const char *id = json_text_or(stats->start, "session", "");
    const int64_t count = json_integer(stats->files, "held_count");
    AUTO_STRV struct strv paths = {0}, reasons = {0}, done = {0};
    AUTO_BUF struct buf text = {0};

    json_get_texts(json_get(stats->files, "held"), &paths);
    json_get_texts(json_get(stats->files, "held_reasons"), &reasons);
    for (size_t i = 0; i < paths.count && i < reasons.count; i++) {
        if (!strv_contains(&done, reasons.items[i]))
            add_held_group(rows, i == 0 ? "held" : "", &paths, &reasons, i);
        strv_add_unique(&done, reasons.items[i]);
    }
    if (count > (int64_t)paths.count)
        buf_printf(&text, "%" PRId64 " in all", count);
    summary_add_row(rows, "", &text);
    if (count > 0)
        buf_printf(&text, "read: claude-sandbox diff %s", id);
    if (count > json_integer(stats->files, "never_applied"))
        buf_printf(&text, "; take in: claude-sandbox apply %s", id);
    summary_add_row(rows, "", &text);
    if (json_text(stats->files, "unfinished"))
        buf_printf(&text, "%s; the next `run` or `apply` brings the rest",
                   json_text(stats->files, "unfinished"));
    summary_add_row(rows, "unfinished", &text);
    buf_add_text(&text, json_text_or(stats->files, "lost", ""));
    summary_add_row(rows, "lost", &text);
}

/* Only those that never answered: a long session loses a request now and then. */
static void add_unanswered(struct strv *rows, const struct log_stats *stats)
{
    AUTO_BUF struct buf text = {0};
    struct counter silent = {0};

    for (size_t i = 0; i < stats->unanswered.length; i++) {
        if (!counter_has(&stats->reached, stats->unanswered.items[i].name))
            counter_add(&silent, stats->unanswered.items[i].name);
    }
    counter_describe(&text, &silent, NAMES_SHOWN, false);
    counter_free(&silent);
    summary_add_row(rows, "no answer", &text);
}

/*
 * The least that lets a download through. The session's id names the project, wherever the command
 * is pasted. `docker run` has no project, and `strict` may drop what was saved.
 */
static void describe_opening(struct buf *out, const cJSON *start, const char *host)
{
    if (json_flag(start, "projectless") || text_equal(json_text(start, "profile"), "strict"))
        buf_printf(out, "if you trust it, run again with: --read %s", host);
    else
        buf_printf(out, "if you trust it: claude-sandbox allow --read --project %s %s", host,
                   json_text_or(start, "session", ""));
}

static void add_hosts(struct strv *rows, const struct log_stats *stats)
{
    AUTO_FREE struct counter_item *allowable = counter_ranked(&stats->allowable);
    AUTO_BUF struct buf text = {0};

    counter_describe(&text, &stats->reached, NAMES_SHOWN, false);
    summary_add_row(rows, "reached", &text);
    add_unanswered(rows, stats);
    counter_describe(&text, &stats->blocked, NAMES_SHOWN, false);
    summary_add_row(rows, "blocked", &text);
    /* After a likely attack, the host that was blocked is the last one to recommend. */
    if (stats->worst == LEVEL_CRITICAL)
        return;
    for (size_t i = 0; i < stats->allowable.length && i < ALLOWS_SHOWN; i++) {
        describe_opening(&text, stats->start, allowable[i].name);
        summary_add_row(rows, "", &text);
    }
}

void summary_rows(struct strv *rows, const struct log_stats *stats, int64_t listed)
{
    AUTO_BUF struct buf text = {0};

    add_commands(rows, stats);
    add_files(rows, stats, listed);
    add_commits(rows, stats, listed / 2);
    add_held(rows, stats);
    /* These two are in the logs of release 0.1. */
    counter_describe(&text, &stats->set_aside, NAMES_SHOWN, false);
    if (text.length > 0)
        buf_add_text(&text, " (see: claude-sandbox restore)");
    summary_add_row(rows, "set aside", &text);
    counter_describe(&text, &stats->stuck, NAMES_SHOWN, false);
    if (text.length > 0)
        buf_add_text(&text, " could NOT be set aside: look before you open the repository");
    summary_add_row(rows, "planted", &text);
    add_hosts(rows, stats);
    add_lines(rows, "pushes", &stats->pushes, LINES_SHOWN);
    add_lines(rows, "to push", &stats->retries, 4 * (size_t)LINES_SHOWN);
    add_tokens(rows, stats->usage);
    add_lines(rows, "limits", &stats->limits, LINES_SHOWN);
    if (json_integer(stats->end, "unrecorded") > 0) {
        describe_count(&text, json_integer(stats->end, "unrecorded"), "event");
        buf_add_text(&text, " could not be written");
    }
    summary_add_row(rows, "missing", &text);
    buf_add_text(&text, json_text_or(stats->end, "resume", ""));
    summary_add_row(rows, "resume", &text);
}

void summary_alert_counts(struct buf *out, const struct log_stats *stats)
{
    const size_t start = out->length;

    for (enum level level = LEVEL_CRITICAL; level > LEVEL_INFO; level--) {
        if (stats->alerts[level].times > 0) {
            buf_printf(out, "%s%" PRId64 " %s", out->length > start ? ", " : "",
                       stats->alerts[level].times, level_name(level));
        }
    }
    if (out->length == start)
        buf_add_text(out, "no alerts");
}

void summary_ending(struct buf *out, const struct log_stats *stats)
{
    buf_printf(out, "ended with status %" PRId64 " after %s", json_integer(stats->end, "status"),
               units_duration((json_integer(stats->end, "duration_ms") + 500) / 1000).text);
}

static void say_serious_alerts(const struct log_stats *stats)
{
    size_t shown = 0;

    for (enum level level = LEVEL_CRITICAL; level >= LEVEL_ALERT; level--) {
        const struct level_stats *alerts = &stats->alerts[level];
        for (size_t i = 0; i < alerts->group_count && shown < LINES_SHOWN; i++, shown++) {
            AUTO_BUF struct buf text = {0};
            buf_add_text(&text, alerts->groups[i].samples[0].text);
            describe_clip(&text, 0, ALERT_TEXT_SHOWN);
            say_more("%-9s %s: %s", level_name(level), alerts->groups[i].rule, buf_text(&text));
        }
    }
}

static void say_rows(const struct strv *rows)
{
    for (size_t i = 0; i < rows->count; i += 2)
        say_more("%-9s %s", rows->items[i], rows->items[i + 1]);
}

void summary_say_held(const struct log_stats *stats)
{
    AUTO_STRV struct strv rows = {0};

    add_held(&rows, stats);
    if (rows.count > 0)
        say("some of the session's changes are not in your folder");
    say_rows(&rows);
}

void summary_say(const struct log_stats *stats, const char *final_hash)
{
    const char *id = json_text_or(stats->start, "session", "");
    AUTO_STRV struct strv rows = {0};
    AUTO_BUF struct buf headline = {0};

    if (stats->end)
        summary_ending(&headline, stats);
    else
        buf_add_text(&headline, "ended");
    buf_add_text(&headline, "; ");
    summary_alert_counts(&headline, stats);
    say("session %s", buf_text(&headline));
    say_serious_alerts(stats);
    summary_rows(&rows, stats, FILES_SHOWN);
    say_rows(&rows);
    say_more("%-9s claude-sandbox logs %s", "review", id);
    say_more("%-9s %s", "log hash", final_hash ? final_hash : "none: the log could not be sealed");
}
