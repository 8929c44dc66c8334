#include "monitor/pipes.h"

#include <stdlib.h>
#include <string.h>

enum {
    PIPES_MAX = 251, /* a pipeline starts within moments, so newer pipes may push older ones out */
    STAGES_MAX = 32,
};

struct pipe {
    uint64_t number;
    shell_marks marks; /* of what is written to it... */
    char *origin;      /* ...and the command that they come from */
    uint64_t next;     /* where its reader writes */
    struct pipe_wait waits[PIPES_WAITS_MAX];
    size_t wait_count;
    char *reader_program;
    char *reader;
};

struct pipes {
    struct pipe slots[PIPES_MAX];
};

struct pipes *pipes_new(void)
{
    return xcalloc(1, sizeof(struct pipes));
}

static void reuse(struct pipe *pipe, uint64_t number)
{
    free(pipe->origin);
    free(pipe->reader_program);
    free(pipe->reader);
    *pipe = (struct pipe){.number = number};
}

void pipes_free(struct pipes *pipes)
{
    for (size_t i = 0; pipes && i < PIPES_MAX; i++)
        reuse(&pipes->slots[i], 0);
    free(pipes);
}

static struct pipe *pipe_numbered(struct pipes *pipes, uint64_t number)
{
    struct pipe *pipe = &pipes->slots[number % PIPES_MAX];

    if (pipe->number != number)
        reuse(pipe, number);
    return pipe;
}

static void report(const struct pipe *pipe, shell_marks marks, const struct sighting_sink *sink)
{
    for (size_t i = 0; i < pipe->wait_count; i++) {
        if (pipe->waits[i].sources & marks) {
            AUTO_FREE char *subject = xasprintf("%s | %s", pipe->origin, pipe->reader);

            sink->emit(sink->context, &(struct sighting){pipe->waits[i].rule, subject,
                                                         pipe->reader_program, SIGHTING_EXECUTED});
        }
    }
}

static void flow(struct pipes *pipes, uint64_t number, shell_marks marks, const char *origin,
                 const struct sighting_sink *sink)
{
    for (int stage = 0; number && marks && stage < STAGES_MAX; stage++) {
        struct pipe *pipe = pipe_numbered(pipes, number);

        marks &= ~pipe->marks;
        if (marks) {
            pipe->marks |= marks;
            alloc_replace(&pipe->origin, origin);
            report(pipe, marks, sink);
        }
        number = pipe->next;
    }
}

void pipes_add(struct pipes *pipes, const struct pipe_stage *stage,
               const struct sighting_sink *sink)
{
    if (stage->input) {
        struct pipe *pipe = pipe_numbered(pipes, stage->input);

        if (stage->output)
            pipe->next = stage->output;
        if (stage->wait_count) {
            memcpy(pipe->waits, stage->waits, sizeof pipe->waits);
            pipe->wait_count = stage->wait_count;
            alloc_replace(&pipe->reader_program, stage->program);
            alloc_replace(&pipe->reader, stage->subject);
            report(pipe, pipe->marks, sink);
        }
        /* A copy, since the flow may reuse this slot. */
        AUTO_FREE char *origin = pipe->origin ? xstrdup(pipe->origin) : NULL;
        flow(pipes, stage->output, pipe->marks, origin, sink);
    }
    flow(pipes, stage->output, stage->marks, stage->subject, sink);
}
