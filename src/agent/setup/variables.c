#include "agent/setup/variables.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "agent/provider_choice.h"
#include "agent/setup/json_file.h"
#include "agent/setup/places.h"
#include "base/path.h"
#include "base/secret_text.h"
#include "base/text.h"

/* clang-format off */
/* The choice of a provider has read these, and sets what Claude Code inside needs of them. */
static const char *const providers_variables[] = {
    "ANTHROPIC_*BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_VERTEX_*",
    "ANTHROPIC_FOUNDRY_*", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_SKIP_*_AUTH",
    "AWS_BEARER_TOKEN_BEDROCK", NULL,
};
/* The gateway goes by the launcher's own. */
static const char *const proxy_variables[] = {
    "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "ALL_PROXY", "all_proxy", NULL,
};
/* These describe the host, or send reports to where the sandbox has no way. */
static const char *const hosts_variables[] = {
    "PATH", "SHELL", "BASH_ENV", "DISPLAY", "BROWSER", "SSH_AUTH_SOCK", "LD_*", "XDG_*", "OTEL_*",
    "CLAUDE_CODE_ENABLE_TELEMETRY", "CLAUDE_CODE_SHELL*", "CLAUDE_CODE_TMPDIR",
    "CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_OAUTH_*", "CLAUDE_CODE_PLUGIN_*_DIR", "GIT_CONFIG_*", NULL,
};
/* clang-format on */

static bool is_among(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

/* Custom headers that are added on the host may hold a key that looks like none. */
static bool is_providers(const char *name)
{
    AUTO_CHOICE struct provider_choice choice = {0};
    struct error ignored;

    if (!text_equal(name, "ANTHROPIC_CUSTOM_HEADERS"))
        return is_among(name, providers_variables);
    return provider_choose(&choice, NULL, &ignored) < 0 || choice.custom_headers.count > 0;
}

/* Finds the next ${...}. Returns what follows it, or NULL; the caller frees *inner. */
static const char *next_reference(const char *text, const char **start, char **inner)
{
    const char *end = (*start = strstr(text, "${")) ? strchr(*start, '}') : NULL;

    if (!end)
        return NULL;
    *inner = xstrndup(*start + 2, (size_t)(end - *start - 2));
    return end + 1;
}

char *variables_expand(const char *text)
{
    AUTO_BUF struct buf out = {0};

    for (;;) {
        AUTO_FREE char *name = NULL;
        const char *start, *rest = next_reference(text, &start, &name);

        if (!rest)
            break;
        char *fallback = strstr(name, ":-");
        if (fallback)
            *fallback = '\0';
        const char *value = getenv(name);
        if (!value && !fallback)
            return NULL;
        buf_add(&out, text, (size_t)(start - text));
        buf_add_text(&out, value ? value : fallback + 2);
        text = rest;
    }
    buf_add_text(&out, text);
    return buf_take(&out);
}

char *variables_first_needed(const char *text)
{
    for (const char *start; text;) {
        AUTO_FREE char *name = NULL;

        text = next_reference(text, &start, &name);
        if (name && !strstr(name, ":-"))
            return TAKE(name);
    }
    return NULL;
}

bool variables_give_a_secret(const char *text)
{
    for (const char *start; text;) {
        AUTO_FREE char *name = NULL;

        if (!(text = next_reference(text, &start, &name)))
            break;
        name[strcspn(name, ":")] = '\0';
        const char *value = getenv(name);
        if (value && secret_text_is_value(name, value))
            return true;
    }
    return false;
}

/* Whether the member may stay, perhaps with another value. */
static bool filter_variable(struct user_setup *setup, const char *owner, cJSON *member)
{
    const char *name = member->string;
    AUTO_FREE char *value =
        cJSON_IsString(member) ? xstrdup(member->valuestring) : json_print(member);
    AUTO_FREE char *needed = variables_first_needed(value);
    struct strv *left_out = &setup->report.left_out;

    /* What the sandbox has is inherited, and would be overridden from here. */
    if (spec_env(setup->spec, name) || is_among(name, hosts_variables) || is_providers(name))
        return false;
    if (is_among(name, proxy_variables)) {
        if (!getenv(name))
            strv_printf(left_out, "%s of %s (export it before you start)", name, owner);
        return false;
    }
    if (secret_text_is_value(name, value)) {
        strv_printf(left_out, "%s of %s (secret; see `credentials`, or pass it with -e)", name,
                    owner);
        return false;
    }
    if (needed && !spec_env(setup->spec, needed))
        strv_printf(left_out, "%s, which %s needs (see `credentials`, or pass it with -e)", needed,
                    owner);
    if (cJSON_IsString(member)) {
        AUTO_FREE char *relocated = places_relocate(setup, value);
        const char *in_home = path_below(relocated, path_home());
        AUTO_FREE char *moved = in_home ? path_join(INSIDE_HOME, in_home) : NULL;

        json_rewrite(member, moved ? moved : relocated);
    }
    return true;
}

void variables_filter(struct user_setup *setup, const char *owner, cJSON *env)
{
    JSON_FOREACH_TO_EDIT(member, env) {
        if (!member->string || !filter_variable(setup, owner, member))
            json_drop(env, member);
    }
}
