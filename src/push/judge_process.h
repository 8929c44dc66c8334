/* Runs the judge (push/judge.h) as a child process, without holding the loop up. */
#ifndef PUSH_JUDGE_PROCESS_H
#define PUSH_JUDGE_PROCESS_H

#include <event2/event.h>

#include "push/judge.h"

struct judge_run;

/* Takes the report, which has `error` if the judge failed. It may free the run. */
typedef void judge_handler(void *context, cJSON *report);

struct judge_task {
    const char *kind;
    int body;
    struct judge_objects objects;
    const struct strv *needles;
    judge_handler *on_report;
    void *context;
};

struct judge_run *judge_run_start(struct event_base *loop, const struct judge_task *task,
                                  struct error *error);
/* Ends the child if it still runs. */
void judge_run_free(struct judge_run *run);

#endif
