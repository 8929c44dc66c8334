#include "gateway/policy/model_guard.h"

#include <string.h>

#include "base/text.h"

/* Tools that the client runs, or that the API runs without contacting a host of our choosing. */
static const char *const harmless_tools[] = {
    "custom",      "bash_",    "text_editor_",    "computer_",   "memory_", "tool_search_tool_",
    "web_search_", "advisor_", "code_execution_", "mcp_toolset", NULL,
};

/* Below these keys a request holds the user's own data, which the API does not interpret. */
static const char *const data_keys[] = {"input", "input_schema", "input_examples", "schema", NULL};

/* Fails for anything but the plainest URL, since the API's parser is not ours. */
static enum host_access access_to(const struct host_policy *policy, const char *url)
{
    const char *host = url ? text_after(url, "https://") : NULL;
    char name[HOST_NAME_SIZE];

    if (!host || !host_name_normalize(host, strcspn(host, "/"), name))
        return ACCESS_NONE;
    return host_policy_decide(policy, name, PORT_HTTPS).access;
}

static bool is_harmless_tool(const char *type)
{
    for (const char *const *prefix = harmless_tools; *prefix; prefix++) {
        if (text_starts(type, *prefix))
            return true;
    }
    return false;
}

/*
 * Whether the value is the member `key` of `list` or of an object in it. At any depth, since an LLM
 * gateway may lift settings out of an object of its own.
 */
static bool is_member(const struct json_scan *scan, const char *list, const char *key)
{
    const size_t depth = scan->depth;

    return text_equal(scan->path[depth - 1], key) &&
           ((depth > 1 && text_equal(scan->path[depth - 2], list)) ||
            (depth > 2 && text_equal(scan->path[depth - 3], list)));
}

static bool is_url_source(const struct json_scan *scan)
{
    const char *key = scan->path[scan->depth - 1];

    if (text_in(key, WORDS("image_url", "file_url")))
        return true;
    return scan->depth > 1 && text_equal(key, "url") &&
           text_in(scan->path[scan->depth - 2], WORDS("source", "image_url"));
}

const char *model_guard_check(const struct host_policy *policy, const struct json_scan *scan,
                              const char *text)
{
    for (size_t i = 0; i < scan->depth; i++) {
        if (i > 0 && text_in(scan->path[i], data_keys))
            return NULL;
        /* Some parsers fold such characters into plain letters, or stop at them. */
        if (strchr(scan->path[i], JSON_SCAN_ODD))
            return "a key in the request is not plain ASCII";
    }
    if (!text)
        return NULL;
    if (text_in(scan->path[scan->depth - 1], WORDS("api_base", "base_url")))
        return "the request names another API to be sent to";
    if (is_member(scan, "mcp_servers", "url") && access_to(policy, text) != ACCESS_ALLOW)
        return "the request has the API call an MCP server that is not an `allow` host";
    if (is_member(scan, "tools", "type") && !is_harmless_tool(text) && !policy->open)
        return "the request gives the API a tool that could reach any host";
    if (is_url_source(scan) && access_to(policy, text) == ACCESS_NONE)
        return "the request has the API fetch a URL on a host that is not listed";
    return NULL;
}
