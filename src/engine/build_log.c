#include "engine/build_log.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/say.h"
#include "base/text.h"

#define LOG_NAME "failed-build.log"
#define CLEAR_LINE "\r\033[K"
/* With wrapping off, a line takes one row whatever the widths of the window and its characters. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum {
    TEXT_MAX = 4 << 20,
    OUTPUT_LINE_MAX = 4096, /* a longer one is taken as several */
    NAMED_STEPS_MAX = 50,
    STEP_LENGTH_MAX = 100,
    DRAWN_STEP_LENGTH_MAX = 48, /* which leaves room for the step's output */
    REDRAW_MS = 100,
};

/* Drops the colour codes that a builder wraps a step's stderr in. */
static void strip_colours(char *line)
{
    for (char *start; (start = strstr(line, "\033["));) {
        const char *end = start + 2 + strspn(start + 2, "0123456789;");
        end += *end == 'm';
        memmove(start, end, strlen(end) + 1);
    }
}

static bool fits(const char *glob, const char *text)
{
    return fnmatch(glob, text, 0) == 0;
}

/* Where a line announces a step that does work, returns that part of it. */
static const char *step_in(const char *line)
{
    /* The devcontainer CLI puts the time before a line. */
    const char *text = fits("\\[[0-9]*Z] *", line) ? strstr(line, "Z] ") + 3 : line;

    /* BuildKit writes "#5 [stage 2/9] RUN", and leaves out the steps that do no work. */
    if (*text == '#') {
        const char *rest = text + 1 + strspn(text + 1, "0123456789");

        return fits(" \\[*[0-9]/*[0-9]] [A-Z]*", rest) ? rest + 1 : NULL;
    }
    /* The classic builder writes "Step 2/9 : RUN", and Podman "[1/2] STEP 2/9: RUN". */
    if (!fits("Step [0-9]*: *", text) && !fits("STEP [0-9]*: *", text) &&
        !fits("\\[*] STEP [0-9]*: *", text))
        return NULL;
    const char *instruction = strstr(text, ": ") + 2;
    for (const char *const *word = WORDS("FROM ", "RUN ", "COPY ", "ADD "); *word; word++) {
        if (strncasecmp(instruction, *word, strlen(*word)) == 0)
            return text;
    }
    return NULL;
}

static bool can_redraw(void)
{
    return isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

static void draw(struct build_log *log, const char *output)
{
    AUTO_FREE char *step = xstrndup(log->step ? log->step : "", DRAWN_STEP_LENGTH_MAX);
    AUTO_BUF struct buf line = {0};

    buf_add_text(&line, CLEAR_LINE WRAP_OFF "  ");
    text_escape(&line, output || !log->step ? step : log->step);
    if (output) {
        buf_add_text(&line, *step ? " | " : "");
        text_escape(&line, output);
    }
    buf_add_text(&line, WRAP_ON);
    (void)fd_write_all(STDERR_FILENO, line.data, line.length);
    log->drawn_ms = clock_ms();
    log->is_drawn = true;
}

static void show(struct build_log *log, const char *line)
{
    AUTO_FREE char *start = xstrndup(line, STEP_LENGTH_MAX);
    const char *step = step_in(start);

    if (step)
        alloc_replace(&log->step, step);
    if (can_redraw()) {
        if (step || clock_ms() - log->drawn_ms >= REDRAW_MS)
            draw(log, step ? NULL : line);
    } else if (step && log->named.count < NAMED_STEPS_MAX && !strv_contains(&log->named, step)) {
        strv_add(&log->named, step);
        say_more("%s", step);
    }
}

static void keep(struct build_log *log, const char *line)
{
    if (log->text.length > TEXT_MAX) {
        const char *end = strchr(log->text.data + TEXT_MAX / 2, '\n');

        buf_drop(&log->text, (size_t)(end + 1 - log->text.data));
        log->is_cut = true;
    }
    text_escape(&log->text, line);
    buf_add_char(&log->text, '\n');
    alloc_replace(&log->last, line);
}

static void end_line(struct build_log *log)
{
    AUTO_FREE char *line = buf_take(&log->pending);

    strip_colours(line);
    if (!*line || text_starts(line, " --->") || text_starts(line, "Removing intermediate"))
        return;
    keep(log, line);
    show(log, line);
}

void build_log_add(struct build_log *log, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const bool ends_line = bytes[i] == '\n' || bytes[i] == '\r' || bytes[i] == '\0';

        if (!ends_line)
            buf_add_char(&log->pending, bytes[i]);
        if (ends_line || log->pending.length == OUTPUT_LINE_MAX)
            end_line(log);
    }
}

/* Only the user may read the file, since a step can print a proxy's password. */
static void report_failure(const struct build_log *log)
{
    AUTO_FREE char *path = path_state(LOG_NAME);
    AUTO_STRV struct strv lines = {0};
    struct error error;

    strv_split(&lines, log->text.data, "\n");
    STRV_FOREACH(line, &lines) {
        /* It is escaped already. */
        AUTO_FREE char *indented = xasprintf("  %s", line);

        say_write(indented);
    }
    if (file_write_scratch(path, log->text.data, log->text.length, 0600, &error) < 0)
        say("the build's log cannot be kept: %s", error.text);
    else
        say("%s is kept in %s", log->is_cut ? "the end of the build's log" : "the build's log",
            path);
}

void build_log_end(struct build_log *log, bool failed)
{
    end_line(log);
    if (log->is_drawn)
        (void)fd_write_all(STDERR_FILENO, CLEAR_LINE, strlen(CLEAR_LINE));
    log->is_drawn = false;
    if (failed && log->text.length > 0)
        report_failure(log);
}

bool build_log_follow(struct build_log *log, pid_t builder, int output)
{
    AUTO_BUF struct buf piece = {0};

    for (; fd_read_some(output, &piece) > 0; buf_clear(&piece))
        build_log_add(log, piece.data, piece.length);
    const bool succeeded = process_wait(builder) == 0;
    build_log_end(log, !succeeded);
    return succeeded;
}

void build_log_free(struct build_log *log)
{
    buf_free(&log->text);
    buf_free(&log->pending);
    strv_free(&log->named);
    free(log->step);
    free(log->last);
}
