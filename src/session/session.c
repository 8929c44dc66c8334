#include "session/session.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "config/git_file.h"
#include "engine/engine.h"

bool session_record(struct session *session, cJSON *event)
{
    return session->supervisor->record(session, event);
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
    session->supervisor->add_secret(session, secret);
}

bool session_has_secret(const struct session *session, const char *text)
{
    return session->supervisor->has_secret(session, text);
}

void session_notify(struct session *session, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    session->supervisor->notify(session, line);
}

void session_authorize(struct session *session, struct authorization *authorization)
{
    session->supervisor->authorize(session, authorization);
}

void session_remote_tips(struct session *session, const struct strv *tips)
{
    session->supervisor->remote_tips(session, tips);
}

void session_pushing(struct session *session, const struct strv *tips)
{
    session->supervisor->pushing(session, tips);
}

void session_stop(struct session *session, int status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *reason = xvasprintf(format, args);
    va_end(args);
    session->supervisor->stop(session, status, reason);
}

void session_wind_down(struct session *session, int status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *reason = xvasprintf(format, args);
    va_end(args);
    session->supervisor->wind_down(session, status, reason);
}

void session_pause(struct session *session, const char *reason)
{
    session->supervisor->pause(session, reason);
}

enum freezer_state session_freezer(const struct session *session)
{
    return session->supervisor->freezer(session);
}

bool session_is_paused(const struct session *session)
{
    return session_freezer(session) != FREEZER_THAWED;
}

void session_ring(struct session *session)
{
    session->supervisor->ring(session);
}

bool session_owns_terminal(const struct session *session)
{
    return session->supervisor->owns_terminal(session);
}

void session_continue_start(struct session *session)
{
    session->supervisor->continue_start(session);
}

struct engine *session_engine(const struct session *session)
{
    return session->supervisor->engine(session);
}

bool session_may_send_sign_in(const struct session *session)
{
    const struct engine *engine = session_engine(session);

    return session->config->engine.send_sign_in || (engine && engine->on_this_machine);
}

const char *session_container(const struct session *session)
{
    return session->supervisor->container(session);
}

void session_note(struct session *session, const char *label, const char *format, ...)
{
    const char *before = json_text(session->notes, label);
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *whole = before ? xasprintf("%s; %s", before, text) : xstrdup(text);
    json_set_text(session->notes, label, whole);
}

void session_brief(struct session *session, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    /* It may quote a file's name, which must not start a point of its own. */
    buf_add_text(&session->briefing, "- ");
    text_escape(&session->briefing, line);
    buf_add_char(&session->briefing, '\n');
}

int session_share_file(const struct session *session, const char *name, const void *bytes,
                       size_t count, mode_t mode, struct error *error)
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
    git_file_add_setting(&session->git_config, key, value);
}
