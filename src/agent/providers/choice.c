#include "agent/provider_choice.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/providers/rows.h"
#include "agent/providers/variables.h"
#include "base/text.h"

#define HEADERS_VARIABLE "ANTHROPIC_CUSTOM_HEADERS"
#define HEADER_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."

/* A cloud's models have names and regions of the account's own, so these must come along. */
static const char *const model_variables[] = {
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_*MODEL*",
    "ANTHROPIC_SMALL_FAST_MODEL*",
    "ANTHROPIC_CUSTOM_MODEL_OPTION*",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "ANTHROPIC_BEDROCK_REGION_PREFIX",
    "ANTHROPIC_BEDROCK_SERVICE_TIER",
    "VERTEX_REGION_CLAUDE_*",
    /* And these, by which people make up for what their region lacks or limits. */
    "ANTHROPIC_BETAS",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "MAX_THINKING_TOKENS",
    "DISABLE_PROMPT_CACHING*",
    "ENABLE_PROMPT_CACHING_1H*",
    NULL,
};

static void carry_variables(struct provider_choice *choice, const cJSON *variables)
{
    JSON_FOREACH(variable, variables) {
        const char *name = variable->string;
        const char *const *pattern = model_variables;

        while (*pattern && fnmatch(*pattern, name, 0) != 0)
            pattern++;
        if (!*pattern)
            continue;
        json_set_text(choice->inside, name, provider_variable_inside(choice, name));
        if (text_ends(name, "_MODEL") || text_ends(name, "_MODEL_OPTION"))
            provider_scope_admit(&choice->scope, variable->valuestring);
    }
}

static void carry_models(struct provider_choice *choice)
{
    carry_variables(choice, choice->variables);
    carry_variables(choice, choice->passed_in);
    for (const char *const *key =
             WORDS("model", "fallbackModel", "availableModels", "modelOverrides");
         *key; key++) {
        provider_scope_admit(&choice->scope, json_text(choice->settings, *key));
        JSON_FOREACH(each, json_get(choice->settings, *key))
            provider_scope_admit(&choice->scope, cJSON_GetStringValue(each));
    }
}

/* They hold an LLM gateway's key, or a guardrail: nothing that the sandbox should read or drop. */
static int read_custom_headers(struct provider_choice *choice, struct error *error)
{
    const char *text = provider_variable(choice, HEADERS_VARIABLE);
    AUTO_STRV struct strv lines = {0};

    strv_split(&lines, text ? text : "", "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *name = text_trim(strsep(&value, ":"));

        if (!*name && !value)
            continue;
        if (!value || !*name || name[strspn(name, HEADER_NAME_CHARACTERS)])
            return error_set(error, "line %zu of " HEADERS_VARIABLE " is not \"Name: value\"",
                             i + 1);
        strv_printf(&choice->custom_headers, "%s: %s", name, text_trim(value));
    }
    return 0;
}

/*
 * A switch that -e turns on is the user's way to set a cloud up inside by hand, with variables and
 * rules of their own. The host's choice is then not followed.
 */
static void follow_switches(struct provider_choice *choice)
{
    const struct provider *chosen = NULL;
    const char *chosen_by = NULL;
    AUTO_JSON cJSON *switches = cJSON_CreateObject();

    for (enum provider_id id = 0; id < PROVIDER_COUNT; id++) {
        for (const struct provider_api *api = provider_table[id]->apis; api->endpoints; api++) {
            const char *name = api->switch_variable;

            if (!name || !provider_value_is_on(provider_variable_inside(choice, name)))
                continue;
            if (json_get(choice->passed_in, name))
                choice->by_hand = name;
            if (!chosen) {
                chosen = provider_table[id];
                chosen_by = name;
            }
            if (chosen->id == id)
                json_set_text(switches, name, "1");
        }
    }
    if (chosen && !choice->by_hand) {
        choice->provider = chosen;
        choice->switch_variable = chosen_by;
        cJSON_Delete(choice->inside);
        choice->inside = TAKE(switches);
    }
}

int provider_choose(struct provider_choice *choice, const struct strv *passed_in,
                    struct error *error)
{
    choice->provider = provider_table[PROVIDER_ANTHROPIC];
    choice->inside = cJSON_CreateObject();
    if (provider_variables_load(choice, passed_in, error) < 0)
        return -1;
    follow_switches(choice);
    if (!choice->provider->is_cloud) {
        if (choice->provider->locate(choice, error) < 0)
            return -1;
        return choice->scope.routes->port ? read_custom_headers(choice, error) : 0;
    }
    carry_models(choice);
    if (choice->provider->locate(choice, error) < 0 || read_custom_headers(choice, error) < 0)
        return error_prefix(error, "%s (%s)", choice->provider->name, choice->switch_variable);
    choice->title = choice->place ? xasprintf("%s, %s", choice->provider->name, choice->place)
                                  : xstrdup(choice->provider->name);
    return 0;
}

void provider_choose_default(struct provider_choice *choice)
{
    struct error impossible; /* without variables, there is no base URL to be wrong */

    choice->provider = provider_table[PROVIDER_ANTHROPIC];
    choice->provider->locate(choice, &impossible);
}

struct host_rule provider_model_host(void)
{
    AUTO_CHOICE struct provider_choice choice = {0};
    struct host_rule host = {0};
    struct error ignored;

    if (provider_choose(&choice, NULL, &ignored) == 0)
        snprintf(host.name, sizeof host.name, "%s", choice.scope.routes->host);
    return host;
}

static bool leads_elsewhere(const struct provider_choice *choice, const char *name, const char *url)
{
    const char *chosen = json_text(choice->inside, name);
    const char *rest = chosen && url ? text_after(url, chosen) : NULL;

    if (text_is_empty(url) || text_in(rest, WORDS("", "/")))
        return false;
    return choice->provider->is_cloud || !anthropic_is_own_url(url);
}

const char *provider_choice_overridden_by(const struct provider_choice *choice,
                                          const struct strv *passed_in)
{
    AUTO_JSON cJSON *given = provider_variables_of(strv_array(passed_in));

    for (enum provider_id id = 0; id < PROVIDER_COUNT; id++) {
        for (const struct provider_api *api = provider_table[id]->apis; api->endpoints; api++) {
            const char *url = json_text(given, api->base_url_variable);

            if (api->switch_variable &&
                provider_value_is_on(json_text(given, api->switch_variable)))
                return api->switch_variable;
            if (id == choice->provider->id && leads_elsewhere(choice, api->base_url_variable, url))
                return api->base_url_variable;
        }
    }
    return NULL;
}

const struct provider_key *provider_choice_key(const struct provider_choice *choice,
                                               const char **value)
{
    const struct provider *provider = choice->provider;

    *value = provider_variable(choice, provider->auth_token.variable);
    if (*value)
        return &provider->auth_token;
    *value = provider_variable(choice, provider->api_key.variable);
    return *value ? &provider->api_key : NULL;
}

void provider_choice_free(struct provider_choice *choice)
{
    free(choice->place);
    free(choice->title);
    provider_scope_free(&choice->scope);
    free(choice->alias_origin);
    strv_free(&choice->custom_headers);
    cJSON_Delete(choice->inside);
    cJSON_Delete(choice->settings);
    cJSON_Delete(choice->variables);
    cJSON_Delete(choice->passed_in);
    *choice = (struct provider_choice){0};
}
