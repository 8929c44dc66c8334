#include "gateway/policy/model_guard.h"

#include <string.h>

#include "base/text.h"

/* Fails for anything but the plainest URL, since the API's parser is not ours. */
static enum host_access access_to(const struct host_policy *policy, const char *url)
{
    const char *host = url ? text_after(url, "https://") : NULL;
    char name[HOST_NAME_SIZE];

    if (!host || !host_name_normalize(host, strcspn(host, "/"), name))
        return ACCESS_NONE;
    return host_policy_decide(policy, name, PORT_HTTPS).access;
}

static bool is_harmless_tool(const struct provider *provider, const char *type)
{
    for (const char *const *prefix = provider->harmless_tools; *prefix; prefix++) {
        if (text_starts(type, *prefix))
            return true;
    }
    return false;
}

/* At any depth, since an LLM gateway may lift settings out of an object of its own. */
static bool is_at(const struct json_scan *scan, const struct provider_field *field)
{
    const size_t depth = scan->depth;

    return text_equal(scan->path[depth - 1], field->key) &&
           (!field->parent || (depth > 1 && text_equal(scan->path[depth - 2], field->parent)) ||
            (field->in_list && depth > 2 && text_equal(scan->path[depth - 3], field->parent)));
}

static const char *check_field(const struct provider *provider, const struct host_policy *policy,
                               enum provider_field_kind kind, const char *text)
{
    if (kind == PROVIDER_OTHER_API)
        return "the request names another API to be sent to";
    if (kind == PROVIDER_MCP_SERVER && access_to(policy, text) != ACCESS_ALLOW)
        return "the request has the API call an MCP server that is not an `allow` host";
    if (kind == PROVIDER_TOOL_TYPE && !is_harmless_tool(provider, text) && !policy->open)
        return "the request gives the API a tool that could reach any host";
    if (kind == PROVIDER_FETCHED_URL && access_to(policy, text) == ACCESS_NONE)
        return "the request has the API fetch a URL on a host that is not listed";
    return NULL;
}

const char *model_guard_check(const struct provider *provider, const struct host_policy *policy,
                              const struct json_scan *scan, const char *text)
{
    const char *refusal = NULL;

    for (size_t i = 0; i < scan->depth; i++) {
        if (i > 0 && text_in(scan->path[i], provider->data_keys))
            return NULL;
        /* Some parsers fold such characters into plain letters, or stop at them. */
        if (strchr(scan->path[i], JSON_SCAN_ODD))
            return "a key in the request is not plain ASCII";
    }
    if (!text)
        return NULL;
    for (const struct provider_field *field = provider->fields; field->key && !refusal; field++) {
        if (is_at(scan, field))
            refusal = check_field(provider, policy, field->kind, text);
    }
    return refusal;
}
