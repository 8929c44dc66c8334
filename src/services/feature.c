#include "services/feature.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/loop.h"
#include "base/say.h"
#include "base/status.h"
#include "base/text.h"
#include "engine/image.h"
#include "protocol/keeper.h"
#include "protocol/loopback_key.h"
#include "services/instance.h"
#include "services/provision.h"
#include "session/disk_meter.h"

enum {
    QUIET_WAIT_MS = 3000,    /* after which the user is told what the start waits for */
    REMOVAL_GRACE_MS = 3000, /* for the engine, after the keeper's own time */
};

struct services {
    struct session *session;
    size_t count;
    struct service_plan plans[SERVICES_MAX];
    struct service_instance instances[SERVICES_MAX];
    struct data_set data;
    struct disk_meter meter;
    struct strv secrets; /* of the user's, which a service may have been given */
    struct event *slow_start;
    bool started; /* all of them have */
};

#define INSTANCE_FOREACH(name, services)                                                           \
    for (struct service_instance *name = (services)->instances;                                    \
         name < (services)->instances + (services)->count; name++)

static const char *name_of(const struct service_instance *instance)
{
    return instance->plan->service->name;
}

/* One that has done its work and exited will do too, as a migration does. */
static bool is_up(const struct service_instance *instance)
{
    return instance->state == INSTANCE_READY ||
           (instance->state == INSTANCE_ENDED && instance->status == 0);
}

static bool may_start(struct services *services, const struct service_instance *instance)
{
    INSTANCE_FOREACH(other, services) {
        if (strv_contains(&instance->plan->service->depends_on, name_of(other)) && !is_up(other))
            return false;
    }
    return true;
}

static void record(const struct service_instance *instance, const char *result, enum level level)
{
    cJSON *event = record_new("session", "service");

    json_set_text(event, "name", name_of(instance));
    json_set_text(event, "image", instance->plan->service->image);
    json_set_text(event, "result", result);
    if (instance->status >= 0)
        json_set_integer(event, "status", instance->status);
    record_raise(event, level);
    session_record(instance->session, event);
}

static void fail_start(struct services *services, const struct service_instance *failed)
{
    const struct strv *lines = &failed->output.last_lines;

    /* No start-up summary will show these, and a variable that was left out is often the cause. */
    STRV_FOREACH(note, &services->session->config->compose_notes)
        say("compose: %s", note);
    if (lines->count > 0)
        say("the last lines of the service %s:", name_of(failed));
    STRV_FOREACH(line, lines)
        say_more("%s", line);
    session_stop(services->session, STATUS_ERROR, "the service %s %s%s", name_of(failed),
                 failed->failure,
                 failed->plan->has_old_data && failed->status > 0
                     ? "; if its data is at fault, `claude-sandbox services --reset` deletes it"
                     : "");
    loop_forget(&services->slow_start);
    INSTANCE_FOREACH(instance, services)
        instance_dismiss(instance);
}

static void continue_start(struct services *services)
{
    struct error error;
    size_t up = 0;

    INSTANCE_FOREACH(instance, services) {
        if (instance->state == INSTANCE_WAITING && may_start(services, instance))
            instance_release(instance);
        up += is_up(instance);
    }
    if (up < services->count)
        return;
    services->started = true;
    loop_forget(&services->slow_start);
    if (data_settle(&services->data, &error) < 0)
        session_stop(services->session, STATUS_ERROR, "%s", error.text);
    session_continue_start(services->session);
}

static void on_change(void *context, struct service_instance *instance)
{
    struct services *services = context;

    if (instance->state == INSTANCE_READY)
        record(instance, "ready", LEVEL_INFO);
    if (instance->state == INSTANCE_ENDED)
        record(instance, "ended", is_up(instance) ? LEVEL_INFO : LEVEL_WARN);

    if (services->started && instance->status != 0)
        session_notify(services->session, "the service %s %s", name_of(instance),
                       instance->failure);
    else if (!services->started && instance->state == INSTANCE_ENDED && !is_up(instance))
        fail_start(services, instance);
    else if (!services->started)
        continue_start(services);
}

static void on_slow_start(evutil_socket_t fd, short what, void *context)
{
    struct services *services = context;
    AUTO_STRV struct strv awaited = {0};

    (void)fd, (void)what;
    INSTANCE_FOREACH(instance, services) {
        if (!is_up(instance))
            strv_add(&awaited, name_of(instance));
    }
    AUTO_FREE char *names = strv_join(&awaited, ", ");
    say("waiting for %s to start", names);
}

static void collect_secrets(struct services *services, const struct strv *variables)
{
    STRV_FOREACH(variable, variables) {
        AUTO_FREE char *name = NULL;
        const char *value = config_variable(variable, &name);

        /* One that is written out is a test's password, and as often as not the word "postgres". */
        if (value && text_equal(variable, name) && text_names_a_secret(name)) {
            strv_add(&services->secrets, value);
            session_add_secret(services->session, value);
        }
    }
}

static void announce(const struct services *services, const struct service_plan *plan)
{
    struct session *session = services->session;
    const struct service *service = plan->service;
    AUTO_STRV struct strv numbers = {0};
    AUTO_BUF struct buf place = {0};

    STRV_FOREACH(item, &plan->ports) {
        AUTO_STRV struct strv both = {0};

        strv_split(&both, item, ":");
        STRV_FOREACH(number, &both)
            strv_add_unique(&numbers, number);
    }
    AUTO_FREE char *ports = strv_abridge(&numbers, 6);
    if (*ports)
        buf_printf(&place, ", port %s", ports);
    session_note(session, "services", "%s (%s%s%s%s)", service->name, service->image,
                 buf_text(&place), plan->spec.memory ? ", " : "",
                 plan->spec.memory ? units_size(plan->spec.memory).text : "");
    if (service->job)
        session_brief(session, "The job `%s` (%s) has run.", service->name, service->image);
    else
        session_brief(session, "The service `%s` (%s%s) is running, at that name and on localhost.",
                      service->name, service->image, buf_text(&place));
}

static void announce_all(const struct services *services)
{
    struct session *session = services->session;

    for (size_t i = 0; i < services->count; i++)
        announce(services, &services->plans[i]);
    session_brief(session, "A service's output is in " INSIDE_SHARED "/" OUTPUT_FOLDER
                           "/NAME.log. Its volumes last between sessions. There is no Docker here: "
                           "only the user can restart, change or reset a service.");
    if (services->data.number > 1)
        session_note(session, "warning",
                     "another session has the services' usual data, so this one has set %d",
                     services->data.number);
}

static cJSON *provide_image(struct engine *engine, const struct service *service,
                            struct error *error)
{
    AUTO_JSON cJSON *image = image_inspect(engine, service->image, error);

    if (image ? image_suits(image, service->platform) : error->code != ENOENT)
        return TAKE(image);
    if (image_pull(engine, service->image, service->platform, false, error) < 0)
        return NULL;
    return image_inspect(engine, service->image, error);
}

static int inspect_images(struct services *services, struct error *error)
{
    const struct service_list *list = &services->session->config->services;

    while (services->count < list->count) {
        const struct service *service = &list->items[services->count];
        struct service_plan *plan = &services->plans[services->count];
        AUTO_JSON cJSON *image = provide_image(session_engine(services->session), service, error);

        if (!image)
            return error_prefix(error, "the service %s", service->name);
        *plan = (struct service_plan){.service = service,
                                      .image = cJSON_DetachItemFromObject(image, "Config")};
        services->instances[services->count++] =
            (struct service_instance){.session = services->session,
                                      .plan = plan,
                                      .on_change = on_change,
                                      .context = services};
        collect_secrets(services, &service->env);
    }
    return 0;
}

static void start_measuring(void *state)
{
    struct services *services = state;

    /* From time to time, as a session that is killed does not get to close. */
    data_mark_used(&services->data);
    INSTANCE_FOREACH(instance, services)
        instance_measure(instance);
}

/*
 * One that has ended counts with its last answer, as its volumes are still there. A volume that
 * services share counts once for each of them.
 */
static bool add_up(void *state, struct disk_usage *totals)
{
    struct services *services = state;

    INSTANCE_FOREACH(instance, services) {
        if (instance_is_measuring(instance))
            return false;
    }
    INSTANCE_FOREACH(instance, services)
        disk_usage_add(totals, &instance->output.disk);
    return true;
}

static void offer_disk_meter(struct services *services, const cJSON *info)
{
    services->meter =
        (struct disk_meter){.state = services, .start = start_measuring, .result = add_up};
    if (!services->session->remote)
        alloc_replace(&services->meter.folder, json_text(info, "DockerRootDir"));
    services->session->disk_meter = &services->meter;
}

static int open_services(void *state, struct session *session, struct error *error)
{
    struct services *services = state;
    const struct config *config = session->config;
    const struct engine_request request = {.method = "GET", .path = "/info"};
    AUTO_JSON cJSON *info = NULL;

    services->session = session;
    services->data.lock = -1;
    STRV_FOREACH(note, &config->compose_notes)
        session_note(session, "compose", "%s", note);
    if (!session->project || config->services.count == 0)
        return 0;
    session->loopback_key = digest_random(LOOPBACK_KEY_SIZE);
    strv_add_all(&services->secrets, strv_array(&session->let_in));
    collect_secrets(services, &config->env);
    if (engine_call(session_engine(session), &request, &info, error) < 0 ||
        inspect_images(services, error) < 0 ||
        plan_all(services->plans, services->count, config, error) < 0 ||
        data_claim(&services->data, session_engine(session), session->project->state, error) < 0)
        return -1;
    plan_share_limits(services->plans, services->count, &session->spec, json_integer(info, "NCPU"));
    if (provision_all(services->plans, services->count, session, &services->data, error) < 0)
        return -1;
    session->has_new_data = services->data.fresh.count > 0;
    for (size_t i = 0; i < services->count; i++)
        strv_add_all(&session->service_ports, strv_array(&services->plans[i].ports));
    announce_all(services);
    offer_disk_meter(services, info);
    return 0;
}

static int create_containers(void *state, struct error *error)
{
    struct services *services = state;

    INSTANCE_FOREACH(instance, services) {
        if (instance_create(instance, &services->secrets, error) < 0)
            return error_prefix(error, "the engine cannot create the service %s",
                                name_of(instance));
    }
    return 0;
}

/* Not before now: init has checked the network that they join, and has its own ports. */
static bool start_containers(void *state)
{
    struct services *services = state;

    if (services->count == 0)
        return false;
    services->slow_start = loop_timer(services->session->loop, on_slow_start, services);
    loop_arm(services->slow_start, QUIET_WAIT_MS);
    INSTANCE_FOREACH(instance, services)
        instance_start(instance);
    return true;
}

static void on_paused(void *state)
{
    struct services *services = state;

    INSTANCE_FOREACH(instance, services)
        instance_freeze(instance, true);
}

static void on_resuming(void *state)
{
    struct services *services = state;

    INSTANCE_FOREACH(instance, services)
        instance_freeze(instance, false);
}

static const char *state_of(const struct service_instance *instance)
{
    if (instance->failure)
        return instance->failure;
    if (instance->state < INSTANCE_READY)
        return instance->state == INSTANCE_STARTING ? "starting" : "waiting";
    return instance->frozen ? "paused" : "running";
}

static int on_status(void *state, struct control_call *call, struct error *error)
{
    struct services *services = state;

    (void)error;
    if (services->count == 0)
        return 0;
    cJSON *states = json_set(call->reply, "services", cJSON_CreateObject());
    INSTANCE_FOREACH(instance, services)
        json_set_text(states, name_of(instance), state_of(instance));
    return 0;
}

static void dismiss_all(void *state)
{
    struct services *services = state;

    loop_forget(&services->slow_start);
    INSTANCE_FOREACH(instance, services)
        instance_dismiss(instance);
}

static void close_services(void *state)
{
    struct services *services = state;
    const int64_t deadline = clock_ms() + KEEPER_STOP_GRACE_MS + REMOVAL_GRACE_MS;

    services->session->disk_meter = NULL;
    free(services->meter.folder);
    dismiss_all(services);
    INSTANCE_FOREACH(instance, services) {
        /* One that never became ready may be in the middle of upgrading its old data. */
        const bool has_data =
            services->started || instance->state == INSTANCE_READY || instance->plan->has_old_data;

        instance_remove(instance, has_data ? deadline : 0);
        plan_free(instance->plan);
    }
    data_mark_used(&services->data);
    data_release(&services->data);
    strv_free(&services->secrets);
}

const struct feature services_feature = {
    .state_size = sizeof(struct services),
    .open = open_services,
    .created = create_containers,
    .starting = start_containers,
    .paused = on_paused,
    .resuming = on_resuming,
    .verbs = (const struct control_verb[]){{"status", on_status}, {0}},
    .stopping = dismiss_all,
    .close = close_services,
};
