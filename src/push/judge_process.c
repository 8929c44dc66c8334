#include "push/judge_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"

struct judge_run {
    pid_t child;
    int output;
    struct buf report;
    struct event *readable;
    struct event *deadline;
    judge_handler *on_report;
    void *context;
};

static void conclude(struct judge_run *run, cJSON *report, const char *otherwise)
{
    if (!cJSON_IsObject(report)) {
        cJSON_Delete(report);
        report = cJSON_CreateObject();
        json_set_text(report, "error", otherwise);
    }
    event_del(run->readable);
    event_del(run->deadline);
    run->on_report(run->context, report);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct judge_run *run = context;

    (void)what;
    if (fd_read_all(fd, &run->report) == 0)
        conclude(run, cJSON_Parse(buf_text(&run->report)),
                 "the judge ended without a report, perhaps out of memory");
    else if (errno != EAGAIN)
        conclude(run, NULL, "the judge's report is too large; push fewer refs at a time");
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    conclude(context, NULL, "the judge took too long; push less at a time");
}

/* Not among the arguments, which any user of the machine can read. */
static int store_needles(const struct strv *needles)
{
    AUTO_FREE char *lines = strv_join(needles, "\n");

    return process_input(lines, strlen(lines));
}

struct judge_run *judge_run_start(struct event_base *loop, const struct judge_task *task,
                                  struct error *error)
{
    AUTO_CLOSE int needles = store_needles(task->needles);
    int ends[2];

    if (needles < 0 || pipe2(ends, O_CLOEXEC) < 0) {
        error_errno(error, "cannot start the judge");
        return NULL;
    }
    AUTO_CLOSE int output = ends[0];
    AUTO_CLOSE int child_output = ends[1];
    const int fds[] = {task->body,
                       child_output,
                       -1,
                       [JUDGE_OBJECTS_FD] = task->objects.folders[0],
                       task->objects.folders[1],
                       [JUDGE_NEEDLES_FD] = needles};
    const struct process_options options = {
        .program = "/proc/self/exe",
        .argv = WORDS("claude-sandbox", "judge", task->kind),
        .env = (const char *const[]){NULL},
        .folder = "/",
        .fds = fds,
        .fd_count = ARRAY_SIZE(fds),
    };
    const pid_t child = fd_set_nonblocking(output) < 0 ? error_errno(error, "cannot use a pipe")
                                                       : process_start(&options, error);
    if (child < 0)
        return NULL;

    struct judge_run *run = xcalloc(1, sizeof *run);
    *run = (struct judge_run){
        .child = child,
        .output = fd_take(&output),
        .report = {.max = JUDGE_REPORT_MAX},
        .readable = loop_watch(loop, ends[0], EV_READ | EV_PERSIST, on_readable, run),
        .deadline = loop_timer(loop, on_deadline, run),
        .on_report = task->on_report,
        .context = task->context,
    };
    loop_arm(run->deadline, (int64_t)JUDGE_SECONDS_MAX * 1000);
    return run;
}

void judge_run_free(struct judge_run *run)
{
    if (!run)
        return;
    kill(run->child, SIGKILL);
    process_wait(run->child);
    loop_forget(&run->readable);
    loop_forget(&run->deadline);
    fd_close(&run->output);
    buf_free(&run->report);
    free(run);
}
