#include "engine/container.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "engine/driver.h"

/*
 * Detaching cannot be turned off, and the engine holds back what might start its keys (Ctrl-P by
 * default). These are bytes that UTF-8 never has.
 */
#define UNTYPEABLE_KEYS "%ff,%fe,%fd,%fc,%fb,%fa,%f9,%f8"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static int post(struct engine *engine, const char *path, struct error *error)
{
    return engine_call(engine, &(struct engine_request){.method = "POST", .path = path}, NULL,
                       error);
}

/* The engine's JSON turns any other byte into U+FFFD, which names another file, or a link. */
static int check_mount_paths(const struct spec *spec, struct error *error)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        const struct mount *mount = &spec->mounts[i];
        const char *const paths[] = {mount->source, mount->target, mount->overlay_options};

        for (size_t j = 0; j < ARRAY_SIZE(paths); j++) {
            if (paths[j] && !text_is_utf8(paths[j]))
                return error_set(error, "it cannot mount %s, as that is not UTF-8; rename it",
                                 paths[j]);
        }
    }
    return 0;
}

char *container_create(struct engine *engine, const struct spec *spec, struct strv *warnings,
                       struct error *error)
{
    AUTO_JSON cJSON *body = engine->driver->create_request(spec);
    AUTO_JSON cJSON *reply = NULL;
    AUTO_BUF struct buf path = {0};

    buf_add_text(&path, "/containers/create");
    engine_query(&path, "name", spec->name);
    engine_query(&path, "platform", spec->platform);
    const struct engine_request request = {.method = "POST", .path = path.data, .json = body};
    if (check_mount_paths(spec, error) < 0 || engine_call(engine, &request, &reply, error) < 0)
        return NULL;
    if (!json_text(reply, "Id")) {
        error_set(error, "the engine did not name the new container");
        return NULL;
    }
    json_get_texts(json_get(reply, "Warnings"), warnings);
    return xstrdup(json_text(reply, "Id"));
}

int container_act(struct engine *engine, const char *id, const char *action, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/containers/%s/%s", id, action);

    return post(engine, path, error);
}

void container_act_async(const struct engine *engine, const char *id, const char *action,
                         engine_handler *handler, void *context)
{
    AUTO_FREE char *path = xasprintf("/containers/%s/%s", id, action);

    engine_async_call(engine->async, &(struct engine_request){.method = "POST", .path = path},
                      handler, context);
}

cJSON *container_inspect(struct engine *engine, const char *name, struct error *error)
{
    /* Docker shows a name with a slash before it, and takes it so too. */
    const char *bare = name + (*name == '/');
    AUTO_FREE char *path = xasprintf("/containers/%s/json", bare);
    cJSON *reply = NULL;

    if (!isalnum((unsigned char)*bare) || bare[strspn(bare, NAME_CHARACTERS)]) {
        error_set(error, "\"%s\" is not a container's name or id", name);
        return NULL;
    }
    if (engine_call(engine, &(struct engine_request){.method = "GET", .path = path}, &reply,
                    error) == 0 &&
        !reply)
        error_set(error, "the engine's description of %s is not JSON", name);
    return reply;
}

static bool keep_waiting(void *context, const cJSON *message)
{
    (void)context, (void)message;
    return true;
}

int container_stop(struct engine *engine, const char *id, const char *seconds, const char *signal,
                   struct error *error)
{
    AUTO_BUF struct buf path = {0};

    buf_printf(&path, "/containers/%s/stop", id);
    engine_query(&path, "t", seconds);
    engine_query(&path, "signal", signal);
    /* As a long job, since the user says how long it may take. */
    const struct engine_request request = {
        .method = "POST", .path = path.data, .on_progress = keep_waiting};
    return engine_call(engine, &request, NULL, error);
}

int container_set_limits(struct engine *engine, const char *id, const struct spec *spec,
                         struct error *error)
{
    AUTO_FREE char *path = xasprintf("/containers/%s/update", id);
    AUTO_JSON cJSON *limits = cJSON_CreateObject();

    json_set_integer(limits, "Memory", spec->memory);
    json_set_integer(limits, "MemorySwap", spec->memory_swap);
    json_set_integer(limits, "NanoCpus", spec->nano_cpus);
    if (spec->pids)
        json_set_integer(limits, "PidsLimit", spec->pids);
    const struct engine_request request = {.method = "POST", .path = path, .json = limits};
    return engine_call(engine, &request, NULL, error);
}

static char *removal_path(const char *id)
{
    return xasprintf("/containers/%s?force=1&v=1", id);
}

void container_remove_async(const struct engine *engine, const char *id, engine_handler *handler,
                            void *context)
{
    AUTO_FREE char *path = removal_path(id);

    engine_async_call(engine->async, &(struct engine_request){.method = "DELETE", .path = path},
                      handler, context);
}

int container_remove(struct engine *engine, const char *id, struct error *error)
{
    AUTO_FREE char *path = removal_path(id);
    const struct engine_request request = {.method = "DELETE", .path = path};

    if (engine_call(engine, &request, NULL, error) == 0 || error->code == ENOENT)
        return 0;
    if (error->code != EEXIST)
        return -1;
    /* The engine is removing it by itself. */
    AUTO_FREE char *wait = xasprintf("/containers/%s/wait?condition=removed", id);
    return post(engine, wait, error) == 0 || error->code == ENOENT ? 0 : -1;
}

int container_find(struct engine *engine, const char *label, cJSON **found, struct error *error)
{
    AUTO_JSON cJSON *filters = cJSON_CreateObject();
    AUTO_BUF struct buf path = {0};

    json_set_texts(filters, "label", (const char *const[]){label, NULL});
    AUTO_FREE char *text = json_print(filters);
    buf_add_text(&path, "/containers/json?all=1");
    engine_query(&path, "filters", text);
    return engine_call(engine, &(struct engine_request){.method = "GET", .path = path.data}, found,
                       error);
}

int container_attach(const struct engine *engine, const char *id, bool with_stdin,
                     struct error *error)
{
    AUTO_FREE char *path =
        xasprintf("/containers/%s/attach?stream=1&stdin=%d&stdout=1&stderr=1&detachKeys=%s", id,
                  with_stdin, UNTYPEABLE_KEYS);

    return engine_open_stream(engine, path, NULL, true, error);
}

int container_watch(const struct engine *engine, const char *id, bool kept, struct error *error)
{
    AUTO_FREE char *path =
        xasprintf("/containers/%s/wait?condition=%s", id,
                  kept || !engine->driver->waits_for_removal ? "next-exit" : "removed");

    return engine_open_stream(engine, path, NULL, false, error);
}

int container_status(const char *watched)
{
    AUTO_JSON cJSON *reply = cJSON_Parse(watched);
    const int64_t status = json_integer(reply, "StatusCode");

    return json_get(reply, "StatusCode") && status >= 0 && status <= UINT8_MAX ? (int)status : -1;
}
