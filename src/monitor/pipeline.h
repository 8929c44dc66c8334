/*
 * Recognises a pipeline whose text was never seen, as in a script, from the pipes that its
 * commands were started with. They start in any order.
 */
#ifndef MONITOR_PIPELINE_H
#define MONITOR_PIPELINE_H

#include "monitor/match.h"

#define PIPELINE_WAITS_MAX 8

/* A rule that a command breaks if its input comes from one of these sources. */
struct pipeline_wait {
    const struct rule *rule;
    shell_taint sources;
};

struct pipeline_stage {
    uint64_t input; /* the kernel's number for each pipe, or 0 */
    uint64_t output;
    shell_taint taint; /* of what it prints itself */
    struct pipeline_wait waits[PIPELINE_WAITS_MAX];
    size_t wait_count;
    const char *program; /* these two are needed only with taint or waits */
    const char *subject;
};

struct pipeline_tracker;

struct pipeline_tracker *pipeline_tracker_new(void);
void pipeline_tracker_free(struct pipeline_tracker *tracker);
void pipeline_tracker_add(struct pipeline_tracker *tracker, const struct pipeline_stage *stage,
                          const struct match_sink *sink);

#endif
