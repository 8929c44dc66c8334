/*
 * What the user sees of an image's build: one line that is redrawn on a terminal, and elsewhere a
 * plain line for each step that does work. The whole output is shown, and kept, only on failure.
 * A Dockerfile chooses that output, so all of it is escaped.
 */
#ifndef ENGINE_BUILD_LOG_H
#define ENGINE_BUILD_LOG_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/strv.h"

#define AUTO_BUILD_LOG __attribute__((cleanup(build_log_free)))

/* Start from {0}. */
struct build_log {
    struct buf text;    /* the lines so far, escaped; the oldest go when it is full */
    struct buf pending; /* the start of a line */
    struct strv named;  /* the steps that have had their plain line */
    char *step;
    char *last; /* the last line, or NULL */
    int64_t drawn_ms;
    bool is_drawn;
    bool is_cut;
};

/* Takes the builder's output, in pieces of any size. */
void build_log_add(struct build_log *log, const char *bytes, size_t count);
/* Clears the terminal's line. After a failure it shows the output, and says where that is kept. */
void build_log_end(struct build_log *log, bool failed);
/* Both, for a child and the pipe that it writes to. Returns whether the child succeeded. */
bool build_log_follow(struct build_log *log, pid_t builder, int output);
void build_log_free(struct build_log *log);

#endif
