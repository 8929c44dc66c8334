#include "supervisor/jobs.h"

#include <unistd.h>

#include "base/loop.h"
#include "base/say.h"
#include "protocol/init.h"
#include "supervisor/freezer.h"
#include "supervisor/lifecycle.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

static void on_answer(evutil_socket_t fd, short what, void *context)
{
    char line[64];

    (void)what;
    if (read(fd, line, sizeof line) > 0 && (line[0] == 'y' || line[0] == 'Y'))
        lifecycle_complete(context);
    else
        say("waiting for them; Ctrl-C ends them");
}

bool jobs_begin(struct supervisor *supervisor, struct reader *report)
{
    struct session *session = &supervisor->session;
    const uint32_t count = reader_u32(report);
    const bool waits = session->config->limits.wait;

    /* Init is asked for this report only in a project's session, which has streams. */
    if (!session->project || report->failed)
        return false;
    lifecycle_advance(supervisor, SESSION_FINISHING);
    if (session->spec.tty) {
        streams_release_input(supervisor->streams);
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
        session_notify(session, "the command's jobs keep running until you answer");
        supervisor->jobs_answer =
            loop_watch(session->loop, STDIN_FILENO, EV_READ, on_answer, supervisor);
    } else {
        say("ending them; --wait would let them finish");
        freezer_complete(supervisor);
    }
    return true;
}
