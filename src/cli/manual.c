/* What every form of the reference says alike. */
#include "cli/manual.h"

#include "agent/provider.h"
#include "base/text.h"

const struct manual_entry manual_statuses[] = {
    {"121", "You detached, or another terminal attached; the session goes on."},
    {"122", "The session reached its cap on tokens."},
    {"123", "The monitor stopped the session."},
    {"124", "The session reached its timeout, or sat idle while detached."},
    {"125", "An error of claude-sandbox's own, explained on stderr."},
    {"126", "The command cannot be executed."},
    {"127", "The command was not found."},
    {"128+N", "Signal N ended the command."},
    {"other", "The command's own status. `doctor` and `logs --verify` give 1 for a finding, and "
              "`approve` for the answer no."},
    {0},
};

const struct manual_entry manual_variables[] = {
    {PROVIDER_API_KEY_VARIABLE, "The key for the model API. It stays on the host."},
    {PROVIDER_AUTH_TOKEN_VARIABLE, "A bearer token, which outranks the key. It stays on the host."},
    {PROVIDER_BASE_URL_VARIABLE, "Another address for the model API."},
    {"CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_FOUNDRY, CLAUDE_CODE_USE_VERTEX",
     "Have that cloud serve the model. Its credential stays on the host."},
    {"GIT_KEY_SANDBOX_READ", "The token for fetches."},
    {"GIT_KEY_SANDBOX_WRITE", "The token for pushes."},
    {"GIT_KEY_SANDBOX", "Stands in for either token."},
    {"GH_TOKEN, GITHUB_TOKEN", "Stand in last, and only for GitHub."},
    {"GITLAB_TOKEN, BITBUCKET_TOKEN, AZURE_DEVOPS_EXT_PAT", "The same, each for its own service."},
    {"GH_HOST, GITLAB_HOST", "Your own server, which gets that service's token instead."},
    {"DOCKER_HOST", "The engine's address: `unix://`, `ssh://`, or `tcp://` with TLS."},
    {"DOCKER_TLS_VERIFY, DOCKER_CERT_PATH", "Turn TLS on for `tcp://`, and name its folder."},
    {"DOCKER_CONTEXT, DOCKER_CONFIG",
     "Choose the engine as they do for `docker`, if DOCKER_HOST is not set."},
    {"HTTPS_PROXY, NO_PROXY",
     "The defaults of `network.proxy` and `network.no_proxy`; lower case works too."},
    {"SSL_CERT_FILE", "The authorities to trust, in place of the machine's."},
    {"XDG_CONFIG_HOME", "Holds the config folder; by default `~/.config`."},
    {"XDG_STATE_HOME", "Holds the state folder; by default `~/.local/state`."},
    {"XDG_RUNTIME_DIR", "Where a rootless engine's socket is looked for, and where a remote "
                        "engine's is put if the state folder's path is too long."},
    {"NO_COLOR", "Turns colour off."},
    {0},
};

const struct manual_entry manual_files[] = {
    {"~/.config/claude-sandbox/config.json", "Your settings."},
    {CONFIG_REPOSITORY_FILE, "A repository's settings, in its top folder."},
    {"~/.local/state/claude-sandbox/logs/", "A folder of logs for each session."},
    {"~/.local/state/claude-sandbox/projects/",
     "Each project's home, its private copies, and the history of its changes."},
    {"~/.local/state/claude-sandbox/sign-in/", "The sign-in that projects share."},
    {"~/.local/state/claude-sandbox/sign-in-hashes/", "The hashes by which it is known as yours."},
    {"~/.local/state/claude-sandbox/sign-in-home/", "The home of `login`, with a Console sign-in."},
    {"~/.local/state/claude-sandbox/trust/", "What `trust` has approved."},
    {0},
};

const struct command *manual_command_after(const struct command *previous)
{
    bool passed = !previous;

    for (enum command_group group = GROUP_START; group < GROUP_INTERNAL; group++) {
        for (const struct command *const *command = command_table; *command; command++) {
            if ((*command)->group == group && passed)
                return *command;
            passed |= (*command)->group == group && *command == previous;
        }
    }
    return NULL;
}

struct command_option *manual_setting_options(void)
{
    return help_options(&(const struct command){.takes_settings = true});
}

char *manual_type_of(const struct setting *setting)
{
    static const char *const names[] = {
        [KIND_SWITCH] = "true, false",
        [KIND_COUNT] = "whole number",
        [KIND_SIZE] = "size",
        [KIND_DURATION] = "duration",
        [KIND_NUMBER] = "number",
        [KIND_TEXT] = "text",
        [KIND_LIST] = "list",
        [KIND_ENV] = "list or object",
        [KIND_COMMAND] = "command",
        [KIND_SOURCE] = "secret source",
        [KIND_CREDENTIALS] = "object",
        [KIND_ARRAY] = "list of objects",
        [KIND_OBJECT] = "object",
        [KIND_SERVICES] = "object",
        [KIND_AMOUNT] = "count, such as 2m",
    };
    AUTO_STRV struct strv choices = {0};

    if (setting->kind != KIND_CHOICE)
        return xstrdup(names[setting->kind]);
    strv_add_all(&choices, setting->choices);
    return strv_join(&choices, ", ");
}

char *manual_default_of(const struct setting *setting)
{
    AUTO_STRV struct strv items = {0};

    if (!setting->preset)
        return xstrdup(setting->unset                 ? setting->unset
                       : setting->kind == KIND_SWITCH ? "false"
                                                      : "");
    strv_split(&items, setting->preset, ",");
    return strv_join(&items, ", ");
}

const char *manual_untrusted_change(const struct setting *setting)
{
    switch (setting->tightening) {
    case TIGHTER_LOWER:
        return setting->kind == KIND_SWITCH ? "turn it off" : "lower it";
    case TIGHTER_HIGHER:
        return setting->kind == KIND_SWITCH ? "turn it on" : "choose a later value";
    case TIGHTER_ADDED:
        return "add to it";
    case TIGHTER_NONE:
        return "set it to none";
    default:
        return "";
    }
}
