#include "agent/project_settings.h"

#include "base/text.h"

#define IN_FOLDER(pattern) AGENT_SETTINGS_FOLDER "/" pattern

const struct agent_project_settings agent_project_settings = {
    .inert_files = WORDS(IN_FOLDER("*.lock"), IN_FOLDER("*.log")),
    .settings_files = WORDS(IN_FOLDER("settings.json"), IN_FOLDER("settings.local.json")),
    .inert_keys =
        WORDS("$schema", "model", "theme", "language", "outputStyle", "verbose", "effortLevel",
              "alwaysThinkingEnabled", "includeCoAuthoredBy", "attribution.*", "cleanupPeriodDays",
              "spinner*", "prefers*", "respectGitignore", "permissions.deny", "permissions.ask",
              "disabledMcpjsonServers"),
    .restricting_keys =
        WORDS("permissions.deny", "permissions.ask", "*disable*", "sandbox.*", "hooks.*"),
    .command_block = "```!",
    .command_lines = WORDS("*!`*"),
    /* The last is an escape, behind which YAML could hide any of the others. */
    .active_front_matter =
        WORDS("*hooks*:*", "*allowed-tools*", "*mcpServers*", "*permissionMode*", "*\\\\[xu]*"),
};
