#include "agent/provider.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"

/* A key also opens an account's files and batches, so the reads that get it are named. */
static const struct provider_endpoint anthropic_endpoints[] = {
    {"GET", "/v1/models", PROVIDER_METADATA, .is_prefix = true},
    {"GET", "/api/hello", PROVIDER_METADATA, .is_prefix = true},
    {"GET", "/api/", PROVIDER_METADATA, .is_prefix = true, .own_host_only = true},
    {"POST", "/v1/messages", .kind = PROVIDER_INFERENCE},
    {"POST", "/v1/messages/count_tokens", .kind = PROVIDER_INFERENCE},
    {NULL, "/api/", PROVIDER_TELEMETRY, .is_prefix = true},
    {0},
};

static const struct provider_endpoint anthropic_exchanges[] = {
    {"POST", "/v1/oauth/token", .kind = PROVIDER_ISSUE_TOKENS},
    {"POST", "/v1/oauth/token/revoke", .kind = PROVIDER_REVOKE_TOKEN},
    {"POST", "/api/oauth/claude_cli/create_api_key", .kind = PROVIDER_CREATE_KEY},
    {0},
};

/* With those of the LLM gateways that offer the same API. */
static const struct provider_field anthropic_fields[] = {
    {NULL, "api_base", .kind = PROVIDER_OTHER_API},
    {NULL, "base_url", .kind = PROVIDER_OTHER_API},
    {"mcp_servers", "url", PROVIDER_MCP_SERVER, .in_list = true},
    {"tools", "type", PROVIDER_TOOL_TYPE, .in_list = true},
    {"source", "url", .kind = PROVIDER_FETCHED_URL},
    {"image_url", "url", .kind = PROVIDER_FETCHED_URL},
    {NULL, "image_url", .kind = PROVIDER_FETCHED_URL},
    {NULL, "file_url", .kind = PROVIDER_FETCHED_URL},
    {0},
};

static char *format_anthropic_error(int status, const char *message)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();

    json_set_text(json, "type", "error");
    cJSON *error = json_set(json, "error", cJSON_CreateObject());
    json_set_text(error, "type", status < 500 ? "invalid_request_error" : "api_error");
    json_set_text(error, "message", message);
    return json_print(json);
}

const struct provider provider_table[] = {
    {
        .host = "api.anthropic.com",
        .base_url_variable = PROVIDER_BASE_URL_VARIABLE,
        .api_key = {PROVIDER_API_KEY_VARIABLE, "x-api-key", "", "API key"},
        .auth_token = {PROVIDER_AUTH_TOKEN_VARIABLE, "Authorization", "Bearer ", "token"},
        .sign_in_variable = "CLAUDE_CODE_OAUTH_TOKEN",
        .sign_in_hosts = WORDS("platform.claude.com", "claude.ai", "claude.com"),
        .exchanges = anthropic_exchanges,
        .endpoints = anthropic_endpoints,
        .fields = anthropic_fields,
        .data_keys = WORDS("input", "input_schema", "input_examples", "schema"),
        .harmless_tools =
            WORDS("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_",
                  "web_search_", "advisor_", "code_execution_", "mcp_toolset"),
        .format_error = format_anthropic_error,
    },
};

const struct provider *provider_current(void)
{
    return &provider_table[0];
}

const struct provider_key *provider_exported_key(const struct provider *provider)
{
    if (!text_is_empty(getenv(provider->auth_token.variable)))
        return &provider->auth_token;
    return text_is_empty(getenv(provider->api_key.variable)) ? NULL : &provider->api_key;
}

struct host_rule provider_model_host(const struct provider *provider)
{
    const char *base_url = getenv(provider->base_url_variable);
    struct host_rule host = {0};
    struct error ignored;

    snprintf(host.name, sizeof host.name, "%s", provider->host);
    if (base_url)
        host_rule_parse(base_url, &host, &ignored);
    return host;
}

const struct provider_endpoint *provider_find_endpoint(const struct provider *provider,
                                                       const char *method, const char *path,
                                                       bool own_host)
{
    const char *listed_as = text_equal(method, "HEAD") ? "GET" : method;

    for (const struct provider_endpoint *each = provider->endpoints; each->path; each++) {
        if ((!each->method || text_equal(each->method, listed_as)) &&
            (each->is_prefix ? text_starts(path, each->path) : text_equal(path, each->path)) &&
            (own_host || !each->own_host_only))
            return each;
    }
    return NULL;
}

const struct provider_endpoint *provider_find_exchange(const struct provider *provider,
                                                       const char *target)
{
    for (const struct provider_endpoint *each = provider->exchanges; each->path; each++) {
        if (text_equal(target, each->path))
            return each;
    }
    return NULL;
}
