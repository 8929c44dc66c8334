/*
 * A service's output. It goes, as escaped lines, to the log folder, and to a file that the sandbox
 * can read. None of it goes into the journal.
 */
#ifndef SERVICES_OUTPUT_H
#define SERVICES_OUTPUT_H

#include "base/disk_usage.h"
#include "session/session.h"

/* In INSIDE_SHARED. It holds NAME.log for each service, and its older lines in NAME.log.1. */
#define OUTPUT_FOLDER "services"

enum output_stream {
    STREAM_SERVICE,
    STREAM_KEEPER,
    STREAM_COUNT,
};

struct service_output {
    const char *name;
    const struct strv *secrets; /* to mask */
    bool ready;                 /* the keeper has said so */
    bool measuring;             /* the keeper has yet to answer with... */
    struct disk_usage disk;     /* ...a newer one of these */
    struct strv last_lines;

    int log;
    int64_t log_left;
    char *shared_path;
    int shared;
    int64_t shared_size;
    struct buf unshared; /* lines that are yet to be written there */

    struct buf frame_header;
    size_t frame_left;
    enum output_stream frame_stream;
    struct buf lines[STREAM_COUNT]; /* what has no end yet */
};

/* It borrows `name` and `secrets`. Call output_close() whatever the result. */
int output_open(struct service_output *output, const struct session *session, const char *name,
                const struct strv *secrets, struct error *error);
/* Takes bytes of the engine's attach stream, which has both streams in frames. */
void output_feed(struct service_output *output, const char *bytes, size_t count);
/* Takes bytes of one stream alone. */
void output_take(struct service_output *output, enum output_stream stream, const char *bytes,
                 size_t count);
/* The stream has ended. */
void output_flush(struct service_output *output);
/* A line of our own. */
void output_remark(struct service_output *output, const char *line);
void output_close(struct service_output *output);

#endif
