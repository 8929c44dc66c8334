/* What `ps`, `stop`, `resume` and `shell` ask of a session. */
#include <signal.h>

#include "supervisor/control.h"
#include "supervisor/supervisor.h"

enum {
    STOP_GRACE_MS = 10000
};

static int on_status(void *context, const cJSON *request, cJSON *reply, struct error *error)
{
    const struct session *session = context;
    const struct spine *spine = session->spine;

    (void)request, (void)error;
    json_set_text(reply, "id", session->id);
    json_set_text(reply, "name", session->spec.name);
    json_set_text(reply, "repository", session->project ? session->project->identity : NULL);
    json_set_text(reply, "image", session->spec.image);
    json_set_text(reply, "container", spine->container);
    json_set_text(reply, "started", spine->started_time.text);
    json_set_text(reply, "state",
                  !spine->init      ? "ending"
                  : session->paused ? "paused"
                  : spine->jobs     ? "finishing"
                                    : "running");
    json_set_text(reply, "reason", spine->pause_reason);
    json_set_flag(reply, "clipboard", session->config->monitor.clipboard);
    return 0;
}

static int on_stop(void *context, const cJSON *request, cJSON *reply, struct error *error)
{
    (void)reply, (void)error;
    if (json_flag(request, "now"))
        session_stop(context, STATUS_SIGNALLED + SIGKILL, "you stopped it");
    else
        session_signal(context, SIGTERM, STOP_GRACE_MS);
    return 0;
}

static int on_resume(void *context, const cJSON *request, cJSON *reply, struct error *error)
{
    struct session *session = context;

    (void)request;
    json_set_flag(reply, "resumed", session->paused);
    return session_resume(session, error);
}

static int on_shell(void *context, const cJSON *request, cJSON *reply, struct error *error)
{
    struct session *session = context;

    (void)request, (void)reply;
    if (session->paused)
        return error_set(error, "the sandbox is paused; `claude-sandbox resume` thaws it");
    if (!session->spine->init || !session_record(session, record_new("session", "shell")))
        return error_set(error, "the session is ending");
    init_link_send(session, WIRE_SHELL, 0, control_take_fd(session->control));
    return 0;
}

void live_serve(struct session *session)
{
    control_on(session->control, "status", on_status, session);
    control_on(session->control, "stop", on_stop, session);
    control_on(session->control, "resume", on_resume, session);
    control_on(session->control, "shell", on_shell, session);
}
