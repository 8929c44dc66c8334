#include "agent/agent.h"

#include <sys/stat.h>

#include "agent/paths.h"
#include "base/path.h"
#include "base/text.h"

#define SIGN_IN_FOLDER "sign-in"

static const struct {
    const char *name;
    const char *value;
} switches[] = {
    {"DISABLE_AUTOUPDATER", "1"},
    {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"},
    {"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"},
    {"ENABLE_CLAUDEAI_MCP_SERVERS", "false"},
};

void agent_permit_root(struct spec *spec)
{
    spec_set_env(spec, "IS_SANDBOX", "1");
}

void agent_set_environment(struct spec *spec)
{
    spec_set_env(spec, "CLAUDE_CONFIG_DIR", INSIDE_AGENT_CONFIG);
    agent_permit_root(spec);
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
        spec_set_env(spec, switches[i].name, switches[i].value);
}

void agent_set_command(struct spec *spec, const struct config *config, const struct strv *words)
{
    if (words->count == 0 || words->items[0][0] == '-') {
        strv_add(&spec->command, "claude");
        if (!config->claude.permission_prompts)
            strv_add(&spec->command, "--dangerously-skip-permissions");
    }
    strv_add_all(&spec->command, strv_array(words));
}

bool agent_is_command(const struct strv *command)
{
    return command->count > 0 && text_equal(path_name(command->items[0]), "claude");
}

bool agent_resumes(const struct spec *spec)
{
    if (!agent_is_command(&spec->command))
        return false;
    STRV_FOREACH(word, &spec->command) {
        if (text_in(word, WORDS("--continue", "-c", "--resume", "-r")) ||
            text_starts(word, "--resume="))
            return true;
    }
    return false;
}

char *agent_sign_in_folder(const struct config *config, const char *project_state)
{
    if (config->claude.sign_in == SIGN_IN_SHARED)
        return path_state(SIGN_IN_FOLDER);
    return project_state ? path_join(project_state, SIGN_IN_FOLDER) : NULL;
}

void agent_mount_sign_in(struct spec *spec, const char *folder)
{
    spec_mount(spec, MOUNT_BIND, folder, INSIDE_SIGN_IN, false);
    spec_set_env(spec, "CLAUDE_SECURESTORAGE_CONFIG_DIR", INSIDE_SIGN_IN);
}

bool agent_is_signed_in(const char *folder)
{
    AUTO_FREE char *path = folder ? path_join(folder, AGENT_SIGN_IN_FILE) : NULL;
    struct stat status;

    return path && lstat(path, &status) == 0;
}
