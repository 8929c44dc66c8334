#include "agent/entrypoint.h"

#include <string.h>

#include "agent/provider.h"
#include "base/asset.h"
#include "base/json.h"
#include "base/text.h"
#include "protocol/init.h"

#define START_PATH "${0%/*}/" ENTRYPOINT_START_SCRIPT

char *entrypoint_claude_state(const char *const *folders)
{
    AUTO_JSON cJSON *state = cJSON_CreateObject();
    cJSON *projects = json_set(state, "projects", cJSON_CreateObject());

    json_set_flag(state, "hasCompletedOnboarding", true);
    json_set_texts(json_set(state, "customApiKeyResponses", cJSON_CreateObject()), "approved",
                   WORDS(PROVIDER_PLACEHOLDER_ENDING));
    for (; *folders; folders++)
        json_set_flag(json_set(projects, *folders, cJSON_CreateObject()), "hasTrustDialogAccepted",
                      true);
    return json_print(state);
}

char *entrypoint_git_hook(void)
{
    const char *start = strchr(strstr(asset_find("entrypoint.sh")->data, "\ngit_hook="), '\'') + 1;

    return xasprintf("%.*s\n", (int)strcspn(start, "'"), start);
}

static void assign(struct buf *script, const char *name, const char *value)
{
    buf_printf(script, "%s=", name);
    text_shell_quote(script, value);
    buf_add_char(script, '\n');
}

char *entrypoint_generate(const char *const *folders, const char *briefing)
{
    const char *template = asset_find("entrypoint.sh")->data;
    const char *body = strstr(template, "# END SESSION VALUES");
    const char *last_line = strstr(body, "\nexec \"$@\"\n");
    AUTO_FREE char *state = entrypoint_claude_state(folders);
    struct buf script = {0};

    buf_add(&script, template, (size_t)(strstr(template, "# BEGIN SESSION VALUES") - template));
    assign(&script, "reporter", WIRE_INIT_PATH);
    assign(&script, "briefing", briefing);
    assign(&script, "claude_state", state);
    buf_add(&script, body, (size_t)(last_line - body));
    buf_add_text(&script, "\n[ ! -f " START_PATH " ] || (. " START_PATH ")");
    buf_add_text(&script, last_line);
    return buf_take(&script);
}
