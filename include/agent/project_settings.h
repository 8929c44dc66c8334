/*
 * What Claude Code reads in a project, and so would run on the host if the user opened it there.
 * Patterns are fnmatch()'s, in any case; those for files start at the settings folder.
 */
#ifndef AGENT_PROJECT_SETTINGS_H
#define AGENT_PROJECT_SETTINGS_H

/* In any folder of a project. */
#define AGENT_SETTINGS_FOLDER ".claude"
#define AGENT_SERVERS_FILE ".mcp.json"
/* It checks the project out again in folders below this one. */
#define AGENT_CHECKOUTS_FOLDER AGENT_SETTINGS_FOLDER "/worktrees"

/* Each list of patterns ends with NULL. */
struct agent_project_settings {
    const char *const *inert_files;
    const char *const *settings_files;   /* JSON, in which any key runs something... */
    const char *const *inert_keys;       /* ...but these */
    const char *const *restricting_keys; /* without which more is allowed */
    /* Commands, skills and agents are prose, but for these three ways to start a program. */
    const char *command_block;
    const char *const *command_lines;
    const char *const *active_front_matter;
};

extern const struct agent_project_settings agent_project_settings;

#endif
