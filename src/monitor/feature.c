#include "monitor/feature.h"

#include <errno.h>
#include <stdlib.h>

#include "audit/journal.h"
#include "audit/summary.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/status.h"
#include "base/text.h"
#include "monitor/decoys.h"
#include "monitor/file_watch.h"
#include "monitor/monitor.h"
#include "monitor/notifier.h"

struct oversight {
    struct monitor *monitor;
    struct notifier *notifier;
    struct file_watch *watch;
    char *decoy_folder;
    int decoy_count;
};

/* As in "47 rules, decoy credentials; ALERT notifies, CRITICAL stops". */
static void note_protections(struct session *session)
{
    static const char *const verbs[] = {"logs", "notifies", "pauses", "stops"};
    const struct oversight *oversight = session->oversight;
    AUTO_BUF struct buf note = {0};
    const char *separator = "; ";

    buf_printf(&note, "%zu rules", monitor_rule_count(oversight->monitor));
    if (oversight->decoy_count > 0)
        buf_add_text(&note, ", decoy credentials");
    for (enum level level = LEVEL_INFO; level < LEVEL_COUNT; level++) {
        const enum response response = session->config->monitor.responses[level];

        if (response > RESPONSE_LOG || level == LEVEL_CRITICAL) {
            buf_printf(&note, "%s%s %s", separator, level_name(level), verbs[response]);
            separator = ", ";
        }
    }
    session_note(session, "monitor", "%s", buf_text(&note));
}

static int open_oversight(struct session *session, struct error *error)
{
    const struct config *config = session->config;
    const struct places places = {INSIDE_HOME,
                                  session->project ? session->project->inside_root : NULL};
    struct oversight *oversight = xcalloc(1, sizeof *oversight);

    session->oversight = oversight;
    if (config->monitor.webhook)
        session_add_secret(session, config->monitor.webhook);
    oversight->notifier = notifier_new(session);
    oversight->monitor = monitor_new(config, &places, error);
    if (!oversight->monitor)
        return -1;
    oversight->decoy_folder = path_join(session->folder, "decoys");
    if (config->monitor.decoys)
        oversight->decoy_count = decoys_plant(session, oversight->decoy_folder, error);
    if (oversight->decoy_count < 0)
        return -1;
    STRV_FOREACH(secret, &session->decoys)
        monitor_add_decoy(oversight->monitor, secret);
    oversight->watch = file_watch_new(session->loop, &session->spec, session_sink(session), error);
    if (!oversight->watch)
        return -1;
    note_protections(session);
    return 0;
}

/* Whatever is mounted there, which may be the user's own folder in place of ours. */
static int watch_mount(const struct session *session, enum area_kind kind, const char *inside,
                       struct error *error)
{
    const struct mount *mount = spec_mount_at(&session->spec, inside);

    if (!mount || mount->kind != MOUNT_BIND)
        return 0;
    return file_watch_add(session->oversight->watch, kind, mount->source, inside, error);
}

/* The engine can mount what the user may not read, and that cannot be watched. */
static int watch_exposed(struct session *session, const struct mount *mount, struct error *error)
{
    if (watch_mount(session, AREA_EXPOSED, mount->target, error) == 0)
        return 0;
    if (error->code != EACCES)
        return -1;
    oversight_notify(session, "%s; reads of it will not be recorded", error->text);
    return 0;
}

/* Not sooner, or the engine's own mounting would count as reading. */
static int start_watching(struct session *session, struct error *error)
{
    const struct oversight *oversight = session->oversight;

    if (oversight->decoy_count > 0 &&
        file_watch_add(oversight->watch, AREA_DECOYS, oversight->decoy_folder, INSIDE_HOME, error) <
            0)
        return -1;
    if (session->project &&
        (watch_mount(session, AREA_HOME, INSIDE_HOME, error) < 0 ||
         watch_mount(session, AREA_SIGN_IN, INSIDE_SIGN_IN, error) < 0 ||
         watch_mount(session, AREA_WORKSPACE, session->project->inside_root, error) < 0))
        return -1;
    for (size_t i = 0; i < session->spec.mount_count; i++) {
        const struct mount *mount = &session->spec.mounts[i];

        if (mount->kind == MOUNT_BIND && strv_contains(&session->exposed, mount->source) &&
            watch_exposed(session, mount, error) < 0)
            return -1;
    }
    return 0;
}

static void close_oversight(struct session *session)
{
    const struct oversight *oversight = session->oversight;

    if (!oversight || !oversight->monitor)
        return;
    file_watch_stop(oversight->watch);

    AUTO_JSON cJSON *repeats = monitor_flush(oversight->monitor);
    while (json_first(repeats))
        session_record(session, cJSON_DetachItemFromArray(repeats, 0));
}

const struct session_part oversight_part = {
    .open = open_oversight,
    .started = start_watching,
    .close = close_oversight,
};

cJSON *oversight_judge(struct session *session, cJSON *event)
{
    const struct oversight *oversight = session->oversight;

    return oversight && oversight->monitor ? monitor_judge(oversight->monitor, event, clock_ms())
                                           : NULL;
}

void oversight_respond(struct session *session, const cJSON *alert)
{
    const enum response response = monitor_response(alert);
    const enum level level = record_level(alert);
    const char *rule = json_text_or(alert, "rule", "");

    if (response == RESPONSE_LOG)
        return;

    AUTO_FREE char *reason = xasprintf("%s %s", level_name(level), rule);
    if (response == RESPONSE_STOP)
        session_stop(session, STATUS_STOPPED, "the monitor raised %s", reason);
    else if (response == RESPONSE_PAUSE)
        session_pause(session, reason);

    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "%s: %s", reason, json_text_or(alert, "message", ""));
    if (response == RESPONSE_STOP)
        buf_add_text(&line, " (the sandbox was stopped)");
    else if (response == RESPONSE_PAUSE && session->paused)
        buf_printf(&line, " (the sandbox is paused: `claude-sandbox resume %s`, or `stop`)",
                   session->id);
    notifier_add(session->oversight->notifier, buf_text(&line), response > RESPONSE_NOTIFY);
}

void oversight_notify(struct session *session, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    if (session->oversight)
        notifier_add(session->oversight->notifier, line, true);
}

void oversight_finish(struct session *session, const char *final_hash)
{
    struct oversight *oversight = TAKE(session->oversight);
    AUTO_BUF struct buf last_line = {0};

    if (!oversight)
        return;
    if (final_hash) {
        buf_add_text(&last_line, "The session ended with ");
        summary_alert_counts(&last_line, journal_tally(session->journal));
        buf_printf(&last_line, ". The final hash of its log is %s", final_hash);
    }
    notifier_finish(oversight->notifier, last_line.data);
    file_watch_free(oversight->watch);
    monitor_free(oversight->monitor);
    free(oversight->decoy_folder);
    free(oversight);
}
