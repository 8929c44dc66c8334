/* A session's end, from wherever its start had got to. */
#include "audit/journal.h"
#include "base/clock.h"
#include "base/say.h"
#include "engine/container.h"
#include "monitor/feature.h"
#include "supervisor/control.h"
#include "supervisor/port_forward.h"
#include "supervisor/supervisor.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

static void end_container(struct session *session)
{
    struct spine *spine = session->spine;
    struct error ignored;

    session_hang_up(session);
    streams_free(TAKE(spine->streams));
    if (terminal_is_raw() && (spine->stopping || !spine->idle))
        terminal_reset_screen();
    terminal_restore();
    if (spine->container && session->spec.keep && spine->ready && !spine->gone)
        spine->gone = container_act(spine->launch->engine, spine->container, "kill", &ignored) == 0;
    else if (spine->container && (!spine->gone || !spine->ready))
        spine->gone = container_remove(spine->launch->engine, spine->container, &ignored) == 0;
    /* Podman reports the end before it has removed the container, whose name must be free. */
    else if (spine->container && !session->spec.keep && spine->launch->engine->podman)
        container_remove(spine->launch->engine, spine->container, &ignored);
}

static int final_status(struct spine *spine)
{
    const int status = container_status(buf_text(&spine->watched));

    /* Whatever the command made of the signal, its work was cut short. */
    if (!spine->stopping && spine->dismissed && spine->launch->project) {
        spine->reason = xstrdup("the Docker engine shut down, or was told to stop the container; "
                                "start the session again");
        return STATUS_ERROR;
    }
    if (!spine->stopping && !spine->idle && spine->launch->project)
        spine->reason = xstrdup("its init was killed, by the engine or for lack of memory");
    return spine->stopping ? spine->status : status < 0 ? STATUS_ERROR : status;
}

static void seal(struct session *session, int status)
{
    const struct spine *spine = session->spine;
    AUTO_JSON cJSON *event = record_new("session", "end");
    struct digest hash;
    struct error error;

    json_set_integer(event, "status", status);
    json_set_text(event, "reason", spine->reason);
    json_set_integer(event, "duration_ms", clock_ms() - spine->started_ms);
    const bool sealed = journal_seal(session->journal, event, &hash, &error) == 0;
    if (spine->reason && spine->ready)
        say("the sandbox was stopped: %s", json_text(event, "reason"));
    if (!sealed)
        say("%s", error.text);
    if (!spine->launch->quiet || spine->alerted)
        journal_say_summary(session->journal);
    oversight_finish(session, sealed ? hash.hex : NULL);
    journal_free(TAKE(session->journal));
}

void session_wind_down(struct session *session)
{
    struct spine *spine = session->spine;

    jobs_free(TAKE(spine->jobs));
    ports_free(TAKE(spine->ports));
    parts_close(session);
    control_free(TAKE(session->control));
    furnish_clear(session);
}

int session_end(struct session *session)
{
    struct spine *spine = session->spine;

    end_container(session);
    say_release();
    session_wind_down(session);

    const int status = final_status(spine);
    if (session->journal && (spine->ready || spine->alerted)) {
        seal(session, spine->ready ? status : STATUS_ERROR);
    } else if (session->journal) {
        oversight_finish(session, NULL);
        journal_discard(TAKE(session->journal));
    }
    session_folder_close(session, !spine->container || spine->gone);
    return status;
}
