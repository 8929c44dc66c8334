#include "client/client.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/say.h"
#include "base/text.h"
#include "client/attendance.h"
#include "protocol/attach.h"
#include "supervisor/control_client.h"
#include "supervisor/kept_output.h"
#include "supervisor/registry.h"
#include "terminal/streams.h"
#include "terminal/takeover.h"
#include "terminal/terminal.h"

static char *last_of(const struct strv *ids)
{
    return ids->count ? xstrdup(ids->items[ids->count - 1]) : NULL;
}

/* This repository's job that ended in the night comes before another's that still runs. */
static char *choose(const char *wanted, struct error *error)
{
    AUTO_JSON cJSON *live = registry_list();
    AUTO_JSON cJSON *kept = kept_output_list();
    AUTO_STRV struct strv live_exact = {0}, live_loose = {0};
    AUTO_STRV struct strv kept_exact = {0}, kept_loose = {0};

    control_match(live, wanted, &live_exact, &live_loose);
    control_match(kept, wanted, &kept_exact, &kept_loose);
    if (!live_exact.count && kept_exact.count)
        return last_of(&kept_exact);
    if (!live_exact.count && !live_loose.count && kept_loose.count &&
        (!wanted || kept_loose.count == 1))
        return last_of(&kept_loose);
    return control_choose(wanted, error);
}

static int attach_live(const char *session, struct client_end *end, struct error *error)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    json_set_integer(request, "version", ATTACH_VERSION);
    AUTO_JSON cJSON *reply = control_call_with_fd(session, "attach", request, theirs, error);
    if (!reply)
        return -1;
    fd_close(&theirs);

    struct attendance attendance = {.socket = fd_take(&ours)};
    if (attendance_run(&attendance, error) < 0)
        return -1;
    *end = attendance.end;
    if (attendance.outcome == ATTENDANCE_LOST)
        return error_set(error, "the supervisor of session %s died, and the sandbox with it",
                         session);
    return attendance_final_status(&attendance, attendance.status, error);
}

/* Returns 0, a status or -1, as attendance_final_status() does. */
static int replay(struct kept_output *kept, struct error *error)
{
    const struct streams_options options = {
        .input = -1,
        .output = fd_take(&kept->frames),
        .errors = -1,
        .framed = true,
        .clipboard = json_flag(kept->facts, "clipboard"),
        .text = json_flag(kept->facts, "text"),
    };
    struct streams *streams = streams_start(&options, error);

    if (!streams)
        return -1;
    while (poll(&(struct pollfd){streams_done_fd(streams), POLLIN, 0}, 1, -1) < 0)
        continue;
    const struct attendance shown = {.output_failure = streams_failure(streams)};
    streams_free(streams);
    if (terminal_is_present() && streams_have_disturbed_terminal()) {
        terminal_take_keys();
        takeover_for_shell(-1);
        terminal_restore();
    }
    return attendance_final_status(&shown, 0, error);
}

static int attach_ended(const char *session, struct client_end *end, struct error *error)
{
    __attribute__((cleanup(kept_output_close))) struct kept_output kept = KEPT_OUTPUT_NONE;

    if (kept_output_open(&kept, session, error) < 0)
        return error->code == ENOENT ? error_set(error, "session %s has ended", session) : -1;
    const int failure = replay(&kept, error);
    if (failure)
        return failure;
    if (!json_get(kept.facts, "status"))
        return error_set(error,
                         "the supervisor of session %s died, and the sandbox with it; see "
                         "`claude-sandbox logs %s`",
                         session, session);
    if (json_get(kept.facts, "lost"))
        say("the end of its output could not be kept (%s); see `claude-sandbox logs %s`",
            strerror((int)json_integer(kept.facts, "lost")), session);
    snprintf(end->session, sizeof end->session, "%s", session);
    end->at_prompt = true;
    return (uint8_t)json_integer(kept.facts, "status");
}

int client_attach(const char *wanted, struct client_end *end, struct error *error)
{
    terminal_await_foreground();
    AUTO_FREE char *session = choose(wanted, error);
    if (!session)
        return -1;
    const int status = attach_live(session, end, error);
    return status < 0 && error->code == ESRCH ? attach_ended(session, end, error) : status;
}
