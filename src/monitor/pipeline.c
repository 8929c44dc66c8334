#include "monitor/pipeline.h"

#include <stdlib.h>
#include <string.h>

enum {
    PIPES_MAX = 251, /* a pipeline starts within moments, so newer pipes may push older ones out */
    STAGES_MAX = 32,
};

struct pipe {
    uint64_t number;
    shell_taint taint; /* of what is written to it... */
    char *origin;      /* ...and the command that they come from */
    uint64_t next;     /* where its reader writes */
    struct pipeline_wait waits[PIPELINE_WAITS_MAX];
    size_t wait_count;
    char *reader_program;
    char *reader;
};

struct pipeline_tracker {
    struct pipe slots[PIPES_MAX];
};

struct pipeline_tracker *pipeline_tracker_new(void)
{
    return xcalloc(1, sizeof(struct pipeline_tracker));
}

static void reuse(struct pipe *pipe, uint64_t number)
{
    free(pipe->origin);
    free(pipe->reader_program);
    free(pipe->reader);
    *pipe = (struct pipe){.number = number};
}

void pipeline_tracker_free(struct pipeline_tracker *tracker)
{
    for (size_t i = 0; tracker && i < PIPES_MAX; i++)
        reuse(&tracker->slots[i], 0);
    free(tracker);
}

static struct pipe *pipe_numbered(struct pipeline_tracker *tracker, uint64_t number)
{
    struct pipe *pipe = &tracker->slots[number % PIPES_MAX];

    if (pipe->number != number)
        reuse(pipe, number);
    return pipe;
}

static void report(const struct pipe *pipe, shell_taint taint, const struct match_sink *sink)
{
    for (size_t i = 0; i < pipe->wait_count; i++) {
        if (pipe->waits[i].sources & taint) {
            AUTO_FREE char *subject = xasprintf("%s | %s", pipe->origin, pipe->reader);

            sink->emit(sink->context, &(struct rule_match){pipe->waits[i].rule, subject,
                                                           pipe->reader_program, MATCH_EXECUTED});
        }
    }
}

static void flow(struct pipeline_tracker *tracker, uint64_t number, shell_taint taint,
                 const char *origin, const struct match_sink *sink)
{
    for (int stage = 0; number && taint && stage < STAGES_MAX; stage++) {
        struct pipe *pipe = pipe_numbered(tracker, number);

        taint &= ~pipe->taint;
        if (taint) {
            pipe->taint |= taint;
            alloc_replace(&pipe->origin, origin);
            report(pipe, taint, sink);
        }
        number = pipe->next;
    }
}

void pipeline_tracker_add(struct pipeline_tracker *tracker, const struct pipeline_stage *stage,
                          const struct match_sink *sink)
{
    if (stage->input) {
        struct pipe *pipe = pipe_numbered(tracker, stage->input);

        if (stage->output)
            pipe->next = stage->output;
        if (stage->wait_count) {
            memcpy(pipe->waits, stage->waits, sizeof pipe->waits);
            pipe->wait_count = stage->wait_count;
            alloc_replace(&pipe->reader_program, stage->program);
            alloc_replace(&pipe->reader, stage->subject);
            report(pipe, pipe->taint, sink);
        }
        /* A copy, since the flow may reuse this slot. */
        AUTO_FREE char *origin = pipe->origin ? xstrdup(pipe->origin) : NULL;
        flow(tracker, stage->output, pipe->taint, origin, sink);
    }
    flow(tracker, stage->output, stage->taint, stage->subject, sink);
}
