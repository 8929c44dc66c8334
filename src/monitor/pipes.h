/*
 * Recognises a pipeline whose text was never seen, as in a script, from the pipes that its
 * commands were started with. They start in any order.
 */
#ifndef MONITOR_PIPES_H
#define MONITOR_PIPES_H

#include "monitor/sighting.h"

#define PIPES_WAITS_MAX 8

/* A rule that a command breaks if its input comes from one of these sources. */
struct pipe_wait {
    const struct rule *rule;
    shell_marks sources;
};

struct pipe_stage {
    uint64_t input; /* the kernel's number for each pipe, or 0 */
    uint64_t output;
    shell_marks marks; /* of what it prints itself */
    struct pipe_wait waits[PIPES_WAITS_MAX];
    size_t wait_count;
    const char *program; /* these two are needed only with marks or waits */
    const char *subject;
};

struct pipes;

struct pipes *pipes_new(void);
void pipes_free(struct pipes *pipes);
void pipes_add(struct pipes *pipes, const struct pipe_stage *stage,
               const struct sighting_sink *sink);

#endif
