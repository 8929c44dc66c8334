/* The command has exited, and other processes still run: a training job must not die unnamed. */
#include <stdlib.h>
#include <unistd.h>

#include "base/say.h"
#include "monitor/feature.h"
#include "supervisor/supervisor.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

struct jobs {
    struct event *answer;
};

static void end_jobs(struct session *session)
{
    session->spine->idle = true;
    session_hang_up(session);
}

static void on_answer(evutil_socket_t fd, short what, void *context)
{
    char line[64];

    (void)what;
    if (read(fd, line, sizeof line) > 0 && (line[0] == 'y' || line[0] == 'Y'))
        end_jobs(context);
    else
        say("waiting for them; Ctrl-C ends them");
}

bool jobs_begin(struct session *session, struct reader *report)
{
    struct spine *spine = session->spine;
    const uint32_t count = reader_u32(report);
    const bool waits = session->config->limits.wait;

    /* Init is asked for this report only in a project's session, which has streams. */
    if (!spine->ready || !session->project || spine->jobs || report->failed)
        return false;
    spine->jobs = xcalloc(1, sizeof *spine->jobs);
    if (session->spec.tty) {
        streams_release_input(spine->streams);
        terminal_restore();
    }
    say("the command has exited, but %u %s:", count,
        count == 1 ? "process still runs" : "processes still run");
    for (int i = 0; i < WIRE_JOBS_LISTED_MAX && report->left > 0 && !report->failed; i++)
        say_more("%.200s", reader_string(report));

    if (waits) {
        say("waiting for them, as --wait asks");
    } else if (session->spec.tty) {
        say("end them? [y/N]");
        oversight_notify(session, "the command's jobs keep running until you answer");
        spine->jobs->answer = event_new(session->loop, STDIN_FILENO, EV_READ, on_answer, session);
        event_add(spine->jobs->answer, NULL);
    } else {
        say("ending them; --wait would let them finish");
        end_jobs(session);
    }
    return true;
}

void jobs_free(struct jobs *jobs)
{
    if (jobs && jobs->answer)
        event_free(jobs->answer);
    free(jobs);
}
