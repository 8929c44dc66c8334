#include "compose/model.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "compose/keys.h"
#include "compose/translate.h"

enum {
    DEFINED_MAX = 256 /* services in the files, of which fewer are started */
};

struct service_selection {
    const cJSON *services;
    const char *root;
    const struct compose_request *request;
    struct strv started;
};

static void selection_free(struct service_selection *selection)
{
    strv_free(&selection->started);
}

/* Compose doubles each dollar sign, so that its output could be its input again. */
static cJSON *parse(const struct buf *printed)
{
    AUTO_BUF struct buf text = {0};

    for (size_t i = 0; i < printed->length; i++) {
        buf_add_char(&text, printed->data[i]);
        i += printed->data[i] == '$' && printed->data[i + 1] == '$';
    }
    return cJSON_ParseWithLength(buf_text(&text), text.length);
}

static bool runs_in_repository(const cJSON *service, const char *root)
{
    const char *workdir = json_text(service, "working_dir");

    JSON_FOREACH(mount, json_get(service, "volumes")) {
        const char *path = text_equal(json_text(mount, "type"), "bind")
                               ? path_below(json_text_or(mount, "source", ""), root)
                               : NULL;

        if (path && (!*path || (workdir && !json_flag(mount, "read_only") &&
                                path_below(workdir, json_text_or(mount, "target", "")))))
            return true;
    }
    return false;
}

/* The project's own code, which is the agent's to run, from its workspace and on the record. */
static bool is_app(const struct service_selection *selection, const cJSON *service)
{
    const char *image = json_text(service, "image");

    if (text_equal(service->string, selection->request->app) || json_get(service, "build") ||
        runs_in_repository(service, selection->root))
        return true;
    JSON_FOREACH(other, selection->services) {
        if (image && json_get(other, "build") && text_equal(json_text(other, "image"), image))
            return true;
    }
    return false;
}

static void list_wanted(const struct service_selection *selection, struct strv *wanted)
{
    const struct compose_request *request = selection->request;

    if (!request->only || request->only->count == 0) {
        JSON_FOREACH(service, selection->services)
            strv_add_unique(wanted, service->string);
        return;
    }
    STRV_FOREACH(name, request->only)
        strv_add_unique(wanted, name);
    if (request->app)
        strv_add_unique(wanted, request->app);
    for (size_t i = 0; i < wanted->count; i++) {
        JSON_FOREACH(other,
                     json_get(json_get(selection->services, wanted->items[i]), "depends_on")) {
            if (other->string && json_get(selection->services, other->string))
                strv_add_unique(wanted, other->string);
        }
    }
}

static bool is_turned_off(const cJSON *service, const struct service_list *own)
{
    const cJSON *scale = json_get(service, "scale");
    const cJSON *count = scale ? scale : json_get(json_get(service, "deploy"), "replicas");

    return !services_find(own, service->string) &&
           (strv_contains(&own->unwanted, service->string) ||
            (cJSON_IsNumber(count) && count->valueint == 0));
}

static int choose(struct service_selection *selection, struct config *config, struct error *error)
{
    AUTO_STRV struct strv wanted = {0}, left_out = {0};

    list_wanted(selection, &wanted);
    STRV_FOREACH(name, &wanted) {
        const cJSON *service = json_get(selection->services, name);

        if (!cJSON_IsObject(service))
            return error_set(error, "it has no service \"%s\", or only under a profile", name);
        if (is_turned_off(service, &config->services))
            continue;
        if (services_find(&config->services, name) || !is_app(selection, service)) {
            strv_add(&selection->started, name);
            continue;
        }
        if (service_is_name(name))
            strv_add_unique(&config->compose_apps, name);
        if (!text_equal(name, selection->request->app))
            strv_add(&left_out, name);
    }
    AUTO_FREE char *names = strv_abridge(&left_out, SERVICES_MAX);
    if (*names)
        strv_printf(&config->compose_notes,
                    "not starting %s (built or run from the repository, so the agent's to run)",
                    names);
    return 0;
}

static int add_service(const struct translation *translation, const cJSON *service,
                       struct config *config, struct error *error)
{
    AUTO_JSON cJSON *ours = cJSON_CreateObject();
    AUTO_STRV struct strv refused = {0}, ignored = {0};
    const cJSON *fault;

    compose_keys_sort(service, &refused, &ignored);
    json_set(ours, service->string, translate_service(translation, service, &refused, &ignored));
    AUTO_FREE char *refusals = strv_abridge(&refused, 6);
    AUTO_FREE char *omissions = strv_abridge(&ignored, 6);
    if (*refusals)
        return error_set(error,
                         "the service %s has what would open the sandbox: %s; take that out, or "
                         "give %s under `services` in your config: as false, or as what is to "
                         "stand in its place",
                         service->string, refusals, service->string);
    if (*omissions)
        strv_printf(&config->compose_notes, "%s goes without %s", service->string, omissions);
    return services_read(&config->services, ours, &fault, error);
}

/* The caller frees it. NULL if it is outside the repository. */
static char *users_path(const struct service_selection *selection, const char *base,
                        const char *given)
{
    AUTO_FREE char *whole = path_normalize(base, given);
    const char *path = path_below(whole, selection->root);

    return path ? path_normalize(selection->request->project->root, path) : NULL;
}

static int describe_app(const struct service_selection *selection, struct compose_result *result,
                        struct error *error)
{
    const cJSON *app = json_get(selection->services, selection->request->app);
    const cJSON *build = json_get(app, "build");
    const char *context = json_text_or(build, "context", "");
    AUTO_STRV struct strv harmless = {0};

    result->model = cJSON_Duplicate(app, true);
    result->model_root = xstrdup(selection->root);
    alloc_replace(&result->image, json_text(app, "image"));
    alloc_replace(&result->user, json_text(app, "user"));
    translate_variables(json_get(app, "environment"), &result->env);
    compose_keys_sort(app, &result->ignored, &harmless);
    if (!build)
        return 0;
    alloc_replace(&result->target, json_text(build, "target"));
    translate_variables(json_get(build, "args"), &result->build_args);
    if (*context == '/' && !json_get(build, "dockerfile_inline")) {
        result->context = users_path(selection, "/", context);
        result->dockerfile =
            users_path(selection, context, json_text_or(build, "dockerfile", "Dockerfile"));
    }
    if (result->context && result->dockerfile)
        return 0;
    return error_set(error, "the build of %s needs a context and a Dockerfile in the repository",
                     app->string);
}

int compose_model_read(const struct buf *printed, const char *root,
                       const struct compose_request *request, struct config *config,
                       struct compose_result *result, struct error *error)
{
    AUTO_JSON cJSON *model = parse(printed);
    __attribute__((cleanup(selection_free))) struct service_selection selection = {
        .services = json_get(model, "services"), .root = root, .request = request};
    const struct translation translation = {model, root, &selection.started};

    if (!cJSON_IsObject(selection.services))
        return error_set(error, "Compose found no services in it");
    if (cJSON_GetArraySize(selection.services) > DEFINED_MAX)
        return error_set(error, "it has more than %d services", DEFINED_MAX);
    if (request->app && !cJSON_IsObject(json_get(selection.services, request->app)))
        return error_set(error, "it has no service \"%s\", or only under a profile", request->app);
    if (choose(&selection, config, error) < 0)
        return -1;
    STRV_FOREACH(name, &selection.started) {
        if (!services_find(&config->services, name) &&
            add_service(&translation, json_get(selection.services, name), config, error) < 0)
            return -1;
    }
    return request->app ? describe_app(&selection, result, error) : 0;
}
