/* Reads a log of any length from start to end, checking its chain on the way. */
#ifndef AUDIT_LOG_READER_H
#define AUDIT_LOG_READER_H

#include "audit/verifier.h"
#include "base/error.h"

#define AUTO_LOG_READER __attribute__((cleanup(log_reader_close)))

/* Start from {0}. */
struct log_reader {
    char *path;
    int fd;
    bool live;
    char *seal;
    int64_t offset; /* in the file, of the window */
    struct buf window;
    size_t consumed;
    bool torn;
    struct log_line_parser parser;
    struct verifier verifier;

    /* What log_reader_next() found, until the next call. */
    const char *line;
    size_t length;
    const cJSON *event; /* NULL if the line is not one */
};

int log_reader_open(struct log_reader *reader, const char *folder, struct error *error);
/* 1 for a line, 0 at the end, -1 on failure. */
int log_reader_next(struct log_reader *reader, struct error *error);
/* At the end: waits a moment for more, and returns 1; 0 once the session is over; -1 on failure. */
int log_reader_wait(struct log_reader *reader, struct error *error);
/* Skips to where only the last lines are left, giving up on the chain. */
void log_reader_skip_to_tail(struct log_reader *reader);
/* At the end. `hash` is NULL, or the final hash from a copy kept elsewhere. */
enum integrity log_reader_conclude(const struct log_reader *reader, const char *hash,
                                   struct buf *sentence);
void log_reader_close(struct log_reader *reader);

#endif
