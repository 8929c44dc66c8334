#include "supervisor/startup_summary.h"

#include <inttypes.h>

#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/gpu.h"
#include "protocol/init.h"
#include "remote/remote.h"
#include "supervisor/container_spec.h"

enum {
    /* Above this, a script that starts many small programs is several times slower. */
    SLOW_ROUND_TRIP_MS = 10
};

static void note_limits(struct session *session)
{
    const struct spec *spec = &session->spec;
    AUTO_STRV struct strv held = {0};
    AUTO_STRV struct strv lacking = {0};

    if (spec->memory)
        strv_printf(&held, "%s memory", units_size(spec->memory).text);
    if (spec->nano_cpus)
        strv_printf(&held, "%g CPUs", (double)spec->nano_cpus / 1e9);
    if (spec->pids)
        strv_printf(&held, "%" PRId64 " processes", spec->pids);
    if (session->config->limits.timeout)
        strv_add(&held, units_duration(session->config->limits.timeout).text);
    if (session->config->limits.max_tokens)
        strv_printf(&held, "%s tokens", units_count(session->config->limits.max_tokens).text);
    if (!spec->memory || !spec->memory_swap)
        strv_add(&lacking, spec->memory ? "swap" : "memory");
    if (!spec->nano_cpus)
        strv_add(&lacking, "CPUs");
    if (!spec->pids)
        strv_add(&lacking, "processes");

    AUTO_FREE char *enforced = strv_join(&held, ", ");
    AUTO_FREE char *missing = strv_join(&lacking, ", ");
    if (held.count)
        session_note(session, "limits", "%s", enforced);
    if (lacking.count)
        session_note(session, "warning", "this engine cannot limit %s", missing);
}

static void note_gpu(struct session *session, bool usable)
{
    const struct spec *spec = &session->spec;

    if (!spec->gpus && spec->cdi_devices.count == 0) {
        const bool is_automatic = text_equal(session->config->gpus, "auto");
        if (is_automatic && session->remote)
            session_note(session, "GPU", "off: " GPU_REMOTE_ADVICE);
        else if (spec->gpu_remedy)
            session_note(session, "warning", "the engine does not offer this machine's GPU: %s",
                         spec->gpu_remedy);
    } else if (usable) {
        session_note(session, "GPU", "on%s",
                     session->remote ? "; its load is not measured on another machine" : "");
    } else {
        session_note(session, "warning",
                     "the sandbox's user cannot open the GPU; check the mode "
                     "and group of /dev/nvidiactl");
    }
}

static void note_commands(struct session *session)
{
    const int64_t round_trip_ms = session->remote ? remote_round_trip_ms(session->remote) : 0;
    const bool strict = session->config->profile == PROFILE_STRICT;

    if (session->config->monitor.run_ahead)
        session_note(
            session, "warning",
            "monitor.run_ahead: up to %d commands start before they are recorded and judged",
            WIRE_AHEAD_MAX);
    else if (round_trip_ms > SLOW_ROUND_TRIP_MS)
        session_note(session, "commands", "each waits %" PRId64 " ms to be recorded first%s",
                     round_trip_ms,
                     strict ? "" : "; --run-ahead (monitor.run_ahead) trades that for speed");
}

void startup_summary_complete(struct session *session, uint32_t ready_flags)
{
    const struct spec *spec = &session->spec;
    AUTO_FREE char *capabilities = strv_join(&session->config->security.cap_add, ", ");
    AUTO_FREE char *untrusted = strv_join(&session->config->untrusted, ", ");

    note_limits(session);
    note_commands(session);
    note_gpu(session, ready_flags & READY_GPU);
    if (session->remote && ((ready_flags & READY_NO_CGROUP) || (!spec->memory && !spec->pids)))
        session_note(session, "warning",
                     "the sandbox's cgroup cannot be read there, so neither its use of memory and "
                     "CPU nor a kill for lack of memory is recorded");
    if (*capabilities)
        session_note(session, "warning", "--cap-add %s%s", capabilities,
                     container_spec_user_is_root(spec->user)
                         ? " weakens the sandbox"
                         : " has no effect for a user other than root");
    if (spec->userns)
        session_note(session, "warning", "the engine's user remapping is off for this container");
    if (session->config->security.seccomp_profile)
        session_note(session, "warning", "the seccomp profile is %s",
                     session->config->security.seccomp_profile);
    if (*untrusted)
        session_note(session, "warning",
                     "ignoring %s in " CONFIG_REPOSITORY_FILE
                     " until you run `claude-sandbox trust`",
                     untrusted);
}

void startup_summary_say(const struct session *session, bool quiet)
{
    const char *warning = json_text(session->notes, "warning");

    if (quiet) {
        if (warning)
            say("%s", warning);
        return;
    }
    say("session %s", session->id);
    JSON_FOREACH(note, session->notes)
        say_more("%-10s %s", note->string, note->valuestring);
}
