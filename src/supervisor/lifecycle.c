/* What the parts may ask of a session. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/journal.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "engine/container.h"
#include "monitor/feature.h"
#include "resources/feature.h"
#include "supervisor/supervisor.h"
#include "terminal/terminal.h"
#include "workspace/git_config.h"

enum {
    /* Init exits as soon as we hang up. If it cannot, the engine kills it after this long. */
    HANG_UP_GRACE_MS = 1000
};

static void append(struct session *session, cJSON *event)
{
    struct error error;

    if (journal_append(session->journal, event, &error) < 0)
        session_stop(session, STATUS_ERROR, "%s", error.text);
}

bool session_record(struct session *session, cJSON *event)
{
    AUTO_JSON cJSON *alerts = session->oversight ? oversight_judge(session, event) : NULL;

    append(session, event);
    for (cJSON *alert = alerts ? alerts->child : NULL; alert; alert = alert->next) {
        json_set_integer(alert, "cause", json_integer(event, "seq"));
        append(session, alert);
        session->spine->alerted |= record_level(alert) >= LEVEL_ALERT;
    }
    JSON_FOREACH(alert, alerts)
        oversight_respond(session, alert);
    cJSON_Delete(event);
    return !session->spine->stopping;
}

static void emit(void *session, cJSON *event)
{
    session_record(session, event);
}

struct record_sink session_sink(struct session *session)
{
    return (struct record_sink){emit, session};
}

void session_add_secret(struct session *session, const char *secret)
{
    journal_add_secret(session->journal, secret);
}

void session_hang_up(struct session *session)
{
    struct spine *spine = session->spine;
    const struct timeval grace = clock_interval(session->paused ? 0 : HANG_UP_GRACE_MS);
    struct async_channel *init = TAKE(spine->init);

    if (init && spine->ready)
        usage_sample(session);
    async_channel_free(init);
    if (spine->reaper && !evtimer_pending(spine->reaper, NULL))
        evtimer_add(spine->reaper, &grace);
}

void session_stop(struct session *session, int status, const char *format, ...)
{
    struct spine *spine = session->spine;
    va_list args;

    if (spine->stopping)
        return;
    spine->stopping = true;
    spine->status = status;
    va_start(args, format);
    spine->reason = xvasprintf(format, args);
    va_end(args);
    session_hang_up(session);
}

void session_pause(struct session *session, const char *reason)
{
    struct spine *spine = session->spine;
    struct error error;

    if (session->paused || !spine->init)
        return;
    if (container_act(spine->launch->engine, spine->container, "pause", &error) < 0) {
        session_stop(session, STATUS_STOPPED, "%s, and the engine cannot pause it (%s)", reason,
                     error.text);
        return;
    }
    session->paused = true;
    alloc_replace(&spine->pause_reason, reason);

    cJSON *event = record_new("session", "pause");
    json_set_text(event, "reason", reason);
    session_record(session, event);
}

int session_resume(struct session *session, struct error *error)
{
    struct spine *spine = session->spine;

    if (!session->paused)
        return 0;
    if (container_act(spine->launch->engine, spine->container, "unpause", error) < 0)
        return error_prefix(error, "the engine cannot resume the sandbox");
    session->paused = false;
    alloc_replace(&spine->pause_reason, NULL);
    session_record(session, record_new("session", "resume"));
    return 0;
}

void session_signal(struct session *session, int signal, int64_t grace_ms)
{
    struct spine *spine = session->spine;
    const struct timeval grace = clock_interval(grace_ms);

    /* No command is there to take it, or none that may run. */
    if (!spine->ready || session->paused || spine->jobs) {
        session_stop(session, STATUS_SIGNALLED + signal, "it got SIG%s", sigabbrev_np(signal));
        return;
    }
    init_link_send(session, WIRE_SIGNAL, (uint32_t)signal, -1);
    if (grace_ms && !evtimer_pending(spine->grace, NULL))
        evtimer_add(spine->grace, &grace);
}

bool session_owns_terminal(const struct session *session)
{
    return session->spec.tty && terminal_is_raw();
}

void session_note(struct session *session, const char *label, const char *format, ...)
{
    cJSON *notes = session->spine->notes;
    const char *before = json_text(notes, label);
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *whole = before ? xasprintf("%s; %s", before, text) : xstrdup(text);
    json_set_text(notes, label, whole);
}

int session_share_file(struct session *session, const char *name, const void *bytes, size_t count,
                       mode_t mode, struct error *error)
{
    AUTO_FREE char *path = path_join(session->shared_folder, name);
    /* In place, since a mount of the file may exist already. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

    if (fd < 0 || fchmod(fd, mode) < 0 || fd_write_all(fd, bytes, count) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

void session_git_config(struct session *session, const char *key, const char *value)
{
    git_config_write(&session->spine->git_config, key, value);
}
