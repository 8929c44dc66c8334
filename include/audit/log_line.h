/*
 * One line of events.jsonl: writing an event as valid UTF-8 JSON whatever bytes it holds, chaining
 * it to the line before, and reading it back. All pure. See docs/log-format.md.
 */
#ifndef AUDIT_LOG_LINE_H
#define AUDIT_LOG_LINE_H

#include "base/buf.h"
#include "base/digest.h"
#include "base/json.h"

#define LOG_FORMAT 1
#define LOG_EVENTS_FILE "events.jsonl"
#define LOG_SEAL_FILE "seal"

/* The text kept of one event: the arguments of any exec that init lets run, and its paths. */
#define LOG_LINE_TEXT_MAX ((size_t)(2048 + 64) << 10)
/* A byte takes up to eight in JSON. */
#define LOG_LINE_SIZE_MAX (9 * LOG_LINE_TEXT_MAX)
#define LOG_LINE_DEPTH_MAX 32

/*
 * Replaces `out` with the event's line, newline included. `chain` holds the hash of the line
 * before ({0} for the first), and receives this line's.
 */
void log_line_write(struct buf *out, const cJSON *event, struct digest *chain);

/* Whether a line (without its newline) follows from `chain`, which then moves on to it. */
bool log_line_check(const char *line, size_t length, struct digest *chain);

/* Holds the event last read. Start from {0}. */
struct log_line_parser {
    struct buf text;
    cJSON *nodes;
};

/* The line's event, valid until the next call; NULL if the line is no JSON object. */
const cJSON *log_line_parse(struct log_line_parser *parser, const char *line, size_t length);
void log_line_parser_free(struct log_line_parser *parser);

/* Appends a line as it is, but for what a terminal would act on, which only an edit puts there. */
void log_line_add_escaped(struct buf *out, const char *line, size_t length);

#endif
