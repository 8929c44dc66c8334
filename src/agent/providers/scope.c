#include "agent/provider_scope.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/percent.h"
#include "base/text.h"

void provider_scope_add(struct provider_scope *scope, const struct provider_route *route)
{
    for (size_t i = 0; i < scope->route_count; i++) {
        const struct provider_route *other = &scope->routes[i];

        if (other->api == route->api && other->port == route->port &&
            text_equal(other->host, route->host) && text_equal(other->path, route->path))
            return;
    }
    scope->routes = xreallocarray(scope->routes, scope->route_count + 1, sizeof *route);
    scope->routes[scope->route_count++] = *route;
}

/* Claude Code takes an ending such as [1m], for the size of the context, off before it asks. */
void provider_scope_admit(struct provider_scope *scope, const char *name)
{
    AUTO_FREE char *model = name ? xstrndup(name, strcspn(name, "[")) : NULL;

    if (model)
        strv_add_unique(&scope->models, model);
}

void provider_scope_admit_arguments(struct provider_scope *scope, const struct strv *command)
{
    for (size_t i = 0; i < command->count; i++) {
        AUTO_FREE char *option = NULL;
        const char *value = text_cut(command->items[i], '=', &option);

        if (text_in(option, WORDS("--model", "--fallback-model")))
            provider_scope_admit(scope, value ? value : command->items[i + 1]);
    }
}

/* What the '*' stands for, still escaped and for the caller to free; NULL if the path differs. */
static char *model_in(const char *path, const char *pattern)
{
    AUTO_FREE char *before = NULL;
    const char *after = text_cut(pattern, '*', &before);
    const char *rest = text_after(path, before);

    if (!rest || strlen(rest) <= strlen(after) || !text_ends(rest, after))
        return NULL;
    const size_t length = strlen(rest) - strlen(after);
    return memchr(rest, '/', length) ? NULL : xstrndup(rest, length);
}

static bool covers_model(const struct provider_scope *scope, const struct provider *provider,
                         const char *escaped)
{
    AUTO_FREE char *model = percent_decode(escaped);

    return model && (provider->is_claude(model) || strv_contains(&scope->models, model));
}

static struct provider_match match_below(const struct provider_scope *scope,
                                         const struct provider *provider,
                                         const struct provider_route *route, const char *method,
                                         const char *path)
{
    for (const struct provider_endpoint *each = provider->apis[route->api].endpoints; each->path;
         each++) {
        if ((each->method && !text_equal(each->method, method)) ||
            (each->own_host_only && route->port))
            continue;
        if (strchr(each->path, '*')) {
            AUTO_FREE char *model = model_in(path, each->path);
            if (model)
                return (struct provider_match){route, each, !covers_model(scope, provider, model)};
        } else if (each->is_prefix ? text_starts(path, each->path) : text_equal(path, each->path)) {
            return (struct provider_match){route, each, false};
        }
    }
    return (struct provider_match){.route = route};
}

struct provider_match provider_scope_match(const struct provider_scope *scope,
                                           const struct provider *provider, const char *host,
                                           const char *method, const char *path)
{
    struct provider_match match = {0};

    for (size_t i = 0; i < scope->route_count && !match.endpoint; i++) {
        const struct provider_route *route = &scope->routes[i];
        const char *rest = text_after(path, route->path);

        if (text_equal(host, route->host) && rest && *rest == '/')
            match = match_below(scope, provider, route, text_equal(method, "HEAD") ? "GET" : method,
                                rest);
    }
    return match;
}

cJSON *provider_scope_to_json(const struct provider_scope *scope)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *routes = json_set(json, "routes", cJSON_CreateArray());

    for (size_t i = 0; i < scope->route_count; i++) {
        cJSON *route = cJSON_CreateObject();

        json_set_integer(route, "api", (int64_t)scope->routes[i].api);
        json_set_text(route, "host", scope->routes[i].host);
        json_set_integer(route, "port", scope->routes[i].port);
        json_set_text(route, "path", scope->routes[i].path);
        json_set_text(route, "region", scope->routes[i].region);
        cJSON_AddItemToArray(routes, route);
    }
    json_set_texts(json, "models", strv_array(&scope->models));
    return json;
}

void provider_scope_from_json(struct provider_scope *scope, const cJSON *json)
{
    JSON_FOREACH(each, json_get(json, "routes")) {
        struct provider_route route = {.api = (size_t)json_integer(each, "api"),
                                       .port = (uint16_t)json_integer(each, "port")};

        snprintf(route.host, sizeof route.host, "%s", json_text_or(each, "host", ""));
        snprintf(route.path, sizeof route.path, "%s", json_text_or(each, "path", ""));
        snprintf(route.region, sizeof route.region, "%s", json_text_or(each, "region", ""));
        provider_scope_add(scope, &route);
    }
    json_get_texts(json_get(json, "models"), &scope->models);
}

void provider_scope_free(struct provider_scope *scope)
{
    free(scope->routes);
    strv_free(&scope->models);
    *scope = (struct provider_scope){0};
}
