/* A session from start to end. No step undoes anything: shutdown_session() follows any of them. */
#include "supervisor/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/container.h"
#include "engine/overlay.h"
#include "probe/probe.h"
#include "supervisor/container_files.h"
#include "supervisor/container_image.h"
#include "supervisor/container_mounts.h"
#include "supervisor/event_loop.h"
#include "supervisor/features.h"
#include "supervisor/host_programs.h"
#include "supervisor/init_channel.h"
#include "supervisor/init_messages.h"
#include "supervisor/lifecycle.h"
#include "supervisor/operations.h"
#include "supervisor/port_forward.h"
#include "supervisor/registry.h"
#include "supervisor/relay.h"
#include "supervisor/remote_sandbox.h"
#include "supervisor/shutdown.h"
#include "supervisor/startup.h"
#include "terminal/console.h"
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

/* A clone's conversation belongs with that clone's work. */
static char *resume_arguments(const struct supervisor *supervisor)
{
    const struct session *session = &supervisor->session;
    const char *again = supervisor->launch->run_again;

    if (!again || !agent_is_command(&session->spec.command))
        return NULL;
    if (session->project->url || session->config->workspace.clone)
        return xasprintf("%s --resume-clone=%s", again, session->id);
    return xstrdup(again);
}

static bool await_link(struct supervisor *supervisor)
{
    return event_loop_await_link(supervisor->loop);
}

static int prepare(struct supervisor *supervisor, const struct container_image *image,
                   struct error *error)
{
    const struct launch *launch = supervisor->launch;
    struct session *session = &supervisor->session;

    if (registry_claim(session, time(NULL), &supervisor->folder_lock, error) < 0 ||
        registry_mark_engine(supervisor->folder_lock, launch->engine, session->engine_id, error) <
            0)
        return -1;
    if (remote_sandbox_open(supervisor, await_link, error) < 0 ||
        container_files_prepare(session, launch, error) < 0)
        return -1;
    session->resume_arguments = resume_arguments(supervisor);
    /* As under Docker, a port need not be free until the container starts. */
    if (!launch->only_creates) {
        supervisor->ports = port_forward_open(supervisor, error);
        if (!supervisor->ports)
            return -1;
    }
    if (features_open(supervisor->features, session, error) < 0 ||
        (supervisor->ports && port_forward_spare_model(supervisor->ports, error) < 0) ||
        container_image_fit(session, image, error) < 0 ||
        (launch->on_open && launch->on_open(launch, session, error) < 0))
        return -1;
    return container_files_complete(session, launch, error);
}

static int create_container(struct supervisor *supervisor, struct error *error)
{
    struct session *session = &supervisor->session;
    struct container *container = &supervisor->container;
    struct saved_sandbox *saved = supervisor->launch->saved;
    AUTO_STRV struct strv warnings = {0};

    if (saved && saved_sandbox_begin(saved, session, error) < 0)
        return -1;
    registry_mark_creating(supervisor->folder_lock, true);
    container->id = session->remote ? remote_sandbox_create(supervisor, &warnings, error)
                                    : container_create(supervisor->launch->engine, &session->spec,
                                                       &warnings, error);
    registry_mark_creating(supervisor->folder_lock, false);
    if (!container->id && supervisor->end.reason)
        return error_set(error, "%s", supervisor->end.reason);
    if (!container->id && error->code == EEXIST)
        return error_set(error, "a container is called \"%s\" already; choose another --name",
                         session->spec.name);
    if (!container->id)
        return error_prefix(error, "the engine cannot create the sandbox");
    container->state = CONTAINER_PRESENT;
    STRV_FOREACH(warning, &warnings) {
        /* This is how the engine says that it dropped a limit. */
        if (strcasestr(warning, "discarded"))
            return error_set(error, "the engine would not enforce a limit: %s", warning);
        session_note(session, "warning", "%s", warning);
    }
    struct engine *engine = supervisor->launch->engine;
    AUTO_FREE char *home = NULL;
    if (launch_extras_fill_volumes(&supervisor->launch->extras, engine, container->id, &home,
                                   error) < 0)
        return -1;
    return saved ? saved_sandbox_write(saved, session, engine, container->id, home, error) : 0;
}

static int resume_container(struct supervisor *supervisor, struct error *error)
{
    struct saved_sandbox *saved = supervisor->launch->saved;

    if (registry_adopt_container(supervisor->folder_lock, saved->first_session, error) < 0 ||
        saved_sandbox_resume(saved, &supervisor->session, error) < 0)
        return -1;
    supervisor->container.id = xstrdup(json_text_or(saved->container, "Id", ""));
    supervisor->container.state = CONTAINER_PRESENT;
    return supervisor->remote ? remote_sandbox_resume(supervisor, error) : 0;
}

static int provide_container(struct supervisor *supervisor, struct error *error)
{
    const bool exists = saved_sandbox_has_container(supervisor->launch->saved);

    if ((exists ? resume_container(supervisor, error) : create_container(supervisor, error)) < 0 ||
        features_created(supervisor->features, error) < 0)
        return -1;
    return supervisor->end.cause == END_STOPPED ? error_set(error, "%s", supervisor->end.reason)
                                                : 0;
}

static int attach_streams(struct supervisor *supervisor, struct event_loop *loop,
                          struct error *error)
{
    const struct spec *spec = &supervisor->session.spec;
    const int fd = remote_sandbox_makes_streams(supervisor)
                       ? remote_sandbox_attach(supervisor, error)
                       : container_attach(supervisor->launch->engine, supervisor->container.id,
                                          spec->open_stdin, error);

    if (fd < 0)
        return -1;
    if (supervisor->launch->has_client) {
        const struct relay_handlers handlers = event_loop_relay_handlers(loop);
        supervisor->relay =
            relay_open(supervisor, fd, supervisor->launch->client, &handlers, error);
        return supervisor->relay ? 0 : -1;
    }
    const struct streams_options options = {
        .input = spec->open_stdin ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1,
        .output = fd,
        .errors = -1,
        .framed = !spec->tty,
        .terminal = spec->tty,
        .interactive = spec->tty && spec->open_stdin,
        .clipboard = supervisor->session.config->monitor.clipboard,
        .text = agent_is_command(&spec->command),
    };
    supervisor->streams = streams_start(&options, error);
    return supervisor->streams ? 0 : -1;
}

/* In this order, so that neither the first output nor the exit status can be missed. */
static int start_container(struct supervisor *supervisor, struct event_loop *loop,
                           struct error *error)
{
    struct engine *engine = supervisor->launch->engine;
    struct container *container = &supervisor->container;
    const struct spec *spec = &supervisor->session.spec;
    struct remote *remote = supervisor->session.remote;

    if (!spec->detached && attach_streams(supervisor, loop, error) < 0)
        return -1;
    if (!remote &&
        (container->watch = container_watch(engine, container->id, spec->keep, error)) < 0)
        return -1;
    if ((remote ? remote_sandbox_start(supervisor, error)
                : container_act(engine, container->id, "start", error)) < 0)
        return error_prefix(error, "the engine cannot start the sandbox");
    return 0;
}

static int reach_init(struct supervisor *supervisor, struct error *error)
{
    const struct async_channel_handlers handlers = init_messages_handlers(supervisor);
    AUTO_FREE char *state = path_state(NULL);

    if (init_channel_open(supervisor, &handlers, error) == 0)
        return 0;
    if (!supervisor->launch->facts.selinux)
        return -1;
    return error_advise(error, "under SELinux, run `chcon -R -t container_file_t %s`", state);
}

/*
 * Up to engine_async_attach() the steps wait for the engine, which holds nothing up: init
 * runs none of the sandbox's code before the loop has answered it.
 */
static int run(struct supervisor *supervisor, struct event_loop *loop, struct error *error)
{
    const struct launch *launch = supervisor->launch;

    if (provide_container(supervisor, error) < 0)
        return -1;
    if (launch->only_creates) {
        launch->on_ready(launch, supervisor->container.id);
        supervisor->container.state = CONTAINER_ABSENT;
        return 0;
    }
    if (start_container(supervisor, loop, error) < 0 || reach_init(supervisor, error) < 0)
        return -1;
    event_loop_watch_container(loop);
    startup_send_setup(supervisor);
    init_channel_send_size(supervisor, terminal_size());
    if (launch->engine)
        engine_async_attach(supervisor->launch->engine, supervisor->session.loop);
    event_loop_await_exit(loop);
    /* The features close while the engine clears up, which takes as long. */
    if (supervisor->state == SESSION_EXITED) {
        remote_sandbox_fetch(supervisor);
        console_hold();
        event_loop_await_drain(loop);
        shutdown_close_features(supervisor);
    }
    event_loop_await_container(loop);

    if (lifecycle_has_started(supervisor))
        return 0;
    return error_set(error, "the sandbox did not start: %s",
                     supervisor->end.reason ? supervisor->end.reason : "its init ended early");
}

static int supervise(struct supervisor *supervisor, const struct launch *launch,
                     const struct container_image *image, struct error *error)
{
    /* Until the loop exists, a signal just ends us: there is no container to see to. */
    int result = prepare(supervisor, image, error);
    struct event_loop *loop = event_loop_new(supervisor);

    supervisor->loop = loop;
    if (result == 0)
        result = run(supervisor, loop, error);
    const bool interrupted =
        supervisor->end.cause == END_STOPPED && supervisor->end.status > STATUS_SIGNALLED;
    AUTO_BUF struct buf last_words = {0};
    streams_copy_last_words(supervisor->streams, &last_words);
    const int status = shutdown_session(supervisor, loop);
    if (supervisor->end.cause == END_COMPLETED)
        root_hint_say(launch->extras.lacks, &supervisor->session.spec, status, &last_words);

    remote_sandbox_free(supervisor);
    probe_free(TAKE(supervisor->session.probe));
    if (launch->engine)
        engine_async_detach(supervisor->launch->engine);
    event_loop_await_messages(loop);
    if (supervisor->relay) {
        relay_finish(supervisor->relay, status);
        event_loop_await_relay(loop);
        relay_keep_unseen_screen(supervisor->relay);
        event_loop_await_relay(loop);
        relay_free(TAKE(supervisor->relay));
    }
    event_loop_free(loop);
    if (result < 0 && !interrupted)
        return -1;
    return launch->only_creates ? result : status;
}

static void supervisor_free(struct supervisor *supervisor)
{
    struct session *session = &supervisor->session;

    if (supervisor->driver_state)
        supervisor->launch->driver->free(supervisor->driver_state);
    fd_close(&supervisor->container.watch);
    buf_free(&supervisor->container.watched);
    free(supervisor->container.id);
    free(supervisor->end.reason);
    free(supervisor->freezer.reason);
    free(supervisor->freezer.next_reason);
    buf_free(&session->briefing);
    buf_free(&session->git_config);
    cJSON_Delete(session->notes);
    spec_free(&session->spec);
    strv_free(&session->exposed);
    strv_free(&session->decoys);
    strv_free(&session->let_in);
    strv_free(&session->service_ports);
    free(session->sign_in_folder);
    free(session->resume_arguments);
    event_base_free(session->loop);
}

static bool is_attended(const struct launch *launch)
{
    return launch->background ||
           (!launch->spec.detached && (isatty(STDIN_FILENO) || isatty(STDERR_FILENO)));
}

static const char *engine_id(const struct launch *launch)
{
    return launch->engine && launch->engine->driver->keeps_id ? launch->facts.id : "";
}

static const char *panel_key(const struct launch *launch)
{
    const char *key = launch->config->terminal.key;
    const bool has_panel = launch->has_client && (launch->spec.tty || launch->background);

    return has_panel && !text_equal(key, "none") ? key : NULL;
}

int launch_run(struct launch *launch, struct error *error)
{
    prepare_process();
    if (host_programs_secure(launch, error) < 0)
        return -1;
    registry_sweep(launch->engine, engine_id(launch));
    if (launch->saved)
        saved_sandbox_sweep(launch->engine);
    AUTO_CONTAINER_IMAGE struct container_image image = {0};
    if (launch->engine && !saved_sandbox_has_container(launch->saved) &&
        container_image_provide(launch, &image, error) < 0)
        return -1;
    if (container_mounts_find_on_engine(launch, error) < 0)
        return -1;
    struct event_base *base = event_base_new();
    if (!base)
        return error_set(error, "cannot make an event loop");
    if (console_open(error) < 0) {
        event_base_free(base);
        return -1;
    }

    struct supervisor supervisor = {
        .session = {.previous = launch->saved ? launch->saved->last_session : NULL,
                    .config = launch->config,
                    .project = launch->project,
                    .brokered = launch->brokered,
                    .attended = is_attended(launch),
                    .key = panel_key(launch),
                    .overlays = launch->engine &&
                                engine_can_overlay(&launch->facts, launch->engine->driver),
                    .loop = base,
                    .engine_id = engine_id(launch),
                    .spec = launch->spec,
                    .owner = launch->owner,
                    .pinned_hosts = &launch->extras.pinned_hosts,
                    .sign_in_folder =
                        launch->sign_in_folder ? xstrdup(launch->sign_in_folder) : NULL,
                    .notes = cJSON_CreateObject(),
                    .supervisor = &supervisor_operations},
        .launch = launch,
        .driver_state = launch->driver_state,
        .started_ms = clock_ms(),
        .started_time = clock_timestamp(),
        .folder_lock = -1,
        .features = features_new(),
        .container = {.watch = -1, .exit_status = -1},
    };
    launch->spec = (struct spec){0};
    launch->driver_state = NULL;
    const int status = supervise(&supervisor, launch, &image, error);
    /* These are the ends at which a container that has a record may be gone. */
    if (launch->saved && (status < 0 || !supervisor.session.spec.keep || launch->facts.elsewhere))
        saved_sandbox_sweep(launch->engine);
    supervisor_free(&supervisor);
    console_close();
    return status;
}
