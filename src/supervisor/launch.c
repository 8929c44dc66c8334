/* A session's start, step by step. No step undoes anything: session_end() follows any of them. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "audit/journal.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "config/settings.h"
#include "engine/container.h"
#include "engine/image.h"
#include "supervisor/control.h"
#include "supervisor/host_programs.h"
#include "supervisor/port_forward.h"
#include "supervisor/supervisor.h"
#include "terminal/streams.h"
#include "terminal/terminal.h"

static void prepare_process(void)
{
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A stopped supervisor would guard nothing. */
    signal(SIGTSTP, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* From here on there is something to clear up, so they wait for the loop. */
static void hold_signals(void)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t held;

    sigemptyset(&held);
    for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
        sigaddset(&held, ending[i]);
    sigprocmask(SIG_BLOCK, &held, NULL);
}

static int provide_image(const struct launch *launch, struct error *error)
{
    AUTO_JSON cJSON *image = image_inspect(launch->engine, launch->spec.image, error);

    if (image)
        return 0;
    if (error->code != ENOENT || !launch->provide_image)
        return -1;
    return launch->provide_image(launch, launch->spec.image, error);
}

static int open_journal(struct session *session, struct error *error)
{
    const struct config *config = session->config;
    AUTO_FREE char *usual = path_state("logs");
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *logs = config->monitor.log_dir ? config->monitor.log_dir : usual;

    session->log_folder = path_join(logs, session->id);
    session->journal = journal_open(session->log_folder, config->limits.log_size, error);
    if (!session->journal)
        return -1;

    cJSON *event = record_new("session", "start");
    json_set_text(event, "session", session->id);
    json_set_text(event, "name", session->spec.name);
    json_set_text(event, "version", VERSION);
    json_set_text(event, "repository", session->project ? session->project->identity : here);
    json_set_text(event, "image", session->spec.image);
    json_set_text(event, "profile", setting_by_key("profile")->choices[config->profile]);
    json_set_texts(event, "command", strv_array(&session->spec.command));
    furnish_add_secrets(session);
    session_record(session, event);
    return 0;
}

/* So that `logs` finds the session wherever --log-dir put it. */
static int link_log_folder(const struct session *session, struct error *error)
{
    AUTO_FREE char *usual = path_state("logs");
    AUTO_FREE char *link = path_join(usual, session->id);

    if (file_exists(link))
        return 0;
    if (file_make_folders(usual, 0700, error) < 0)
        return -1;
    return symlink(session->log_folder, link) < 0 ? error_errno(error, "cannot create %s", link)
                                                  : 0;
}

static int prepare_container(struct session *session, struct error *error)
{
    struct spine *spine = session->spine;

    session->control = control_open(session->loop, session->folder, error);
    if (!session->control || furnish_before_parts(session, error) < 0)
        return -1;
    spine->ports = ports_open(session, error);
    if (!spine->ports || parts_open(session, error) < 0)
        return -1;
    return furnish_after_parts(session, error);
}

static int create_container(struct session *session, struct error *error)
{
    struct spine *spine = session->spine;
    AUTO_STRV struct strv warnings = {0};

    session_folder_mark_creating(session, true);
    spine->container = container_create(spine->launch->engine, &session->spec, &warnings, error);
    session_folder_mark_creating(session, false);
    if (!spine->container && error->code == EEXIST)
        return error_set(error, "a container is called \"%s\" already; choose another --name",
                         session->spec.name);
    if (!spine->container)
        return error_prefix(error, "the engine cannot create the sandbox");
    STRV_FOREACH(warning, &warnings) {
        /* This is how the engine says that it dropped a limit. */
        if (strcasestr(warning, "discarded"))
            return error_set(error, "the engine would not enforce a limit: %s", warning);
        session_note(session, "warning", "%s", warning);
    }
    if (parts_created(session, error) < 0)
        return -1;
    return spine->stopping ? error_set(error, "%s", spine->reason) : 0;
}

/* In this order, so that neither the first output nor the exit status can be missed. */
static int start_container(struct session *session, struct error *error)
{
    struct spine *spine = session->spine;
    struct engine *engine = spine->launch->engine;
    const struct spec *spec = &session->spec;

    if (!spec->detached) {
        const int fd = container_attach(engine, spine->container, spec->open_stdin, error);
        if (fd < 0)
            return -1;
        const struct streams_options options = {
            .input = spec->open_stdin ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1,
            .output = fd,
            .errors = -1,
            .framed = !spec->tty,
            .terminal = spec->tty,
            .clipboard = session->config->monitor.clipboard,
        };
        if (!(spine->streams = streams_start(&options, error)))
            return -1;
    }
    spine->watch = container_watch(engine, spine->container, spec->keep, error);
    if (spine->watch < 0)
        return -1;
    if (container_act(engine, spine->container, "start", error) < 0)
        return error_prefix(error, "the engine cannot start the sandbox");
    if (init_link_open(session, error) == 0)
        return 0;
    if (!spine->launch->facts.selinux)
        return -1;
    AUTO_FREE char *state = path_state(NULL);
    return error_advise(error, "under SELinux, run `chcon -R -t container_file_t %s`", state);
}

int session_begin(struct session *session, uint32_t ready_flags, struct error *error)
{
    struct spine *spine = session->spine;
    const struct spec *spec = &session->spec;

    if (parts_started(session, error) < 0 || link_log_folder(session, error) < 0)
        return -1;
    live_serve(session);
    notes_add_basics(session, ready_flags);

    cJSON *event = record_new("session", "ready");
    json_set_text(event, "container", spine->container);
    json_set_texts(event, "cap_add", strv_array(&spec->cap_add));
    json_set(event, "notes", cJSON_Duplicate(spine->notes, true));
    if (spec->cap_add.count)
        record_raise(event, LEVEL_WARN);
    if (!session_record(session, event))
        return error_set(error, "%s", spine->reason);

    spine->ready = true;
    notes_say(session);
    if (spine->launch->on_ready)
        spine->launch->on_ready(spine->launch, spine->container);
    if (spec->tty && spec->open_stdin && !spec->detached)
        terminal_make_raw();
    /* Only now: until here, a launch in the background should wait for the terminal. */
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    if (spine->streams)
        streams_begin_input(spine->streams);
    return 0;
}

static void session_free(struct session *session)
{
    struct spine *spine = session->spine;

    fd_close(&spine->watch);
    fd_close(&spine->init_exit);
    buf_free(&spine->watched);
    buf_free(&spine->git_config);
    cJSON_Delete(spine->notes);
    free(spine->container);
    free(spine->reason);
    free(spine->pause_reason);
    spec_free(&session->spec);
    strv_free(&session->exposed);
    strv_free(&session->decoys);
    free(session->log_folder);
    free(session->sign_in_folder);
    if (session->loop)
        event_base_free(session->loop);
}

static int run(struct session *session, struct error *error)
{
    if (!session->loop)
        return error_set(error, "cannot make an event loop");
    if (session_folder_open(session, error) < 0 || open_journal(session, error) < 0 ||
        prepare_container(session, error) < 0)
        return -1;
    hold_signals();
    if (create_container(session, error) < 0 || start_container(session, error) < 0 ||
        supervise(session, error) < 0)
        return -1;
    if (session->spine->ready)
        return 0;
    return error_set(error, "the sandbox did not start: %s",
                     session->spine->reason ? session->spine->reason : "its init ended early");
}

int launch_run(struct launch *launch, struct error *error)
{
    prepare_process();
    if (host_programs_secure(launch, error) < 0)
        return -1;
    session_folder_sweep(launch->engine);
    if (provide_image(launch, error) < 0)
        return -1;

    struct spine spine = {.launch = launch,
                          .lock = -1,
                          .watch = -1,
                          .init_exit = -1,
                          .started_ms = clock_ms(),
                          .started_time = clock_timestamp(),
                          .notes = cJSON_CreateObject()};
    struct session session = {.config = launch->config,
                              .project = launch->project,
                              .brokered = launch->brokered,
                              .attended = !launch->spec.detached &&
                                          (isatty(STDIN_FILENO) || isatty(STDERR_FILENO)),
                              .loop = event_base_new(),
                              .spec = launch->spec,
                              .owner = launch->owner,
                              .spine = &spine};
    launch->spec = (struct spec){0};

    const int result = run(&session, error);
    const bool interrupted = spine.stopping && spine.status > STATUS_SIGNALLED;
    const int status = session_end(&session);
    session_free(&session);
    return result < 0 && !interrupted ? -1 : status;
}
