#include "gateway/broker.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

static char *copy_of(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

uint16_t broker_add_binding(struct broker *broker, const char *header, const char *prefix,
                            const char *basic_user, bool writes)
{
    broker->bindings =
        xreallocarray(broker->bindings, broker->binding_count + 1, sizeof *broker->bindings);
    broker->bindings[broker->binding_count] =
        (struct binding){xstrdup(header), xstrdup(prefix), copy_of(basic_user), writes};
    return (uint16_t)broker->binding_count++;
}

const struct binding *broker_binding(const struct broker *broker, const struct decision *decision)
{
    return decision->credential ? &broker->bindings[decision->credential->terms.binding] : NULL;
}

/* An entry of NO_PROXY: "*", or a name that also covers those below it, perhaps with a port. */
static bool is_exempt(char *entry, const char *host, uint16_t port)
{
    char *colon = strrchr(entry, ':');
    uint16_t named_port = port;

    if (text_equal(entry, "*"))
        return true;
    if (colon && units_parse_port(colon + 1, &named_port))
        *colon = '\0';
    text_lower(entry);
    const char *name = entry + strspn(entry, "*.");
    if (named_port != port || *name == '\0' || !text_ends(host, name))
        return false;
    const size_t before = strlen(host) - strlen(name);
    return before == 0 || host[before - 1] == '.';
}

const char *broker_proxy_for(const struct broker *broker, const char *host, uint16_t port)
{
    AUTO_STRV struct strv entries = {0};

    if (text_is_empty(broker->proxy))
        return NULL;
    strv_split(&entries, broker->no_proxy ? broker->no_proxy : "", ", ");
    for (size_t i = 0; i < entries.count; i++) {
        if (is_exempt(entries.items[i], host, port))
            return NULL;
    }
    return broker->proxy;
}

cJSON *broker_to_json(const struct broker *broker)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *bindings = json_set(json, "bindings", cJSON_CreateArray());

    for (size_t i = 0; i < broker->binding_count; i++) {
        cJSON *binding = cJSON_CreateObject();

        json_set_text(binding, "header", broker->bindings[i].header);
        json_set_text(binding, "prefix", broker->bindings[i].prefix);
        json_set_text(binding, "basic_user", broker->bindings[i].basic_user);
        json_set_flag(binding, "writes", broker->bindings[i].writes);
        cJSON_AddItemToArray(bindings, binding);
    }
    json_set_text(json, "placeholder", broker->placeholder);
    json_set_integer(json, "guest", broker->guest);
    json_set_text(json, "relay_host", broker->relay_host);
    json_set_text(json, "relay_origin", broker->relay_origin);
    json_set_text(json, "relay_prefix", broker->relay_prefix);
    json_set_integer(json, "relay_port", broker->relay_port);
    json_set_texts(json, "git_hosts", strv_array(&broker->git.hosts));
    json_set_texts(json, "git_repositories", strv_array(&broker->git.repositories));
    json_set_flag(json, "git_graphql", broker->git.graphql);
    json_set_texts(json, "decoy_needles", strv_array(&broker->decoy_needles));
    json_set_text(json, "proxy", broker->proxy);
    json_set_text(json, "no_proxy", broker->no_proxy);
    json_set_integer(json, "timeout_seconds", broker->timeout_seconds);
    json_set_text(json, "spool_folder", broker->spool_folder);
    return json;
}

void broker_from_json(struct broker *broker, const cJSON *json)
{
    JSON_FOREACH(binding, json_get(json, "bindings")) {
        broker_add_binding(broker, json_text_or(binding, "header", ""),
                           json_text_or(binding, "prefix", ""), json_text(binding, "basic_user"),
                           json_flag(binding, "writes"));
    }
    broker->placeholder = copy_of(json_text(json, "placeholder"));
    broker->guest = (enum guest_credentials)json_integer(json, "guest");
    broker->relay_host = copy_of(json_text(json, "relay_host"));
    broker->relay_origin = copy_of(json_text(json, "relay_origin"));
    broker->relay_prefix = copy_of(json_text(json, "relay_prefix"));
    broker->relay_port = (uint16_t)json_integer(json, "relay_port");
    json_get_texts(json_get(json, "git_hosts"), &broker->git.hosts);
    json_get_texts(json_get(json, "git_repositories"), &broker->git.repositories);
    broker->git.graphql = json_flag(json, "git_graphql");
    json_get_texts(json_get(json, "decoy_needles"), &broker->decoy_needles);
    broker->proxy = copy_of(json_text(json, "proxy"));
    broker->no_proxy = copy_of(json_text(json, "no_proxy"));
    broker->timeout_seconds = json_integer(json, "timeout_seconds");
    broker->spool_folder = copy_of(json_text(json, "spool_folder"));
}

void broker_free(struct broker *broker)
{
    for (size_t i = 0; i < broker->binding_count; i++) {
        free(broker->bindings[i].header);
        free(broker->bindings[i].prefix);
        free(broker->bindings[i].basic_user);
    }
    free(broker->bindings);
    free(broker->placeholder);
    free(broker->relay_host);
    free(broker->relay_origin);
    free(broker->relay_prefix);
    git_scope_free(&broker->git);
    strv_free(&broker->decoy_needles);
    alloc_free_secret(broker->proxy);
    free(broker->no_proxy);
    free(broker->spool_folder);
    *broker = (struct broker){0};
}
