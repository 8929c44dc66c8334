/* Makes a session's entrypoint from the template, entrypoint.sh. */
#ifndef AGENT_ENTRYPOINT_H
#define AGENT_ENTRYPOINT_H

/* If a file of this name lies beside it, the script reads that in a subshell before the command. */
#define ENTRYPOINT_START_SCRIPT "start.sh"

/*
 * Claude Code will open in these folders (ended by NULL) without asking, and read the `briefing`
 * first. The caller frees the script.
 */
char *entrypoint_generate(const char *const *folders, const char *briefing);
/* The state file that the script gives a home that has none, for the caller to free. */
char *entrypoint_claude_state(const char *const *folders);
/* The script that is to stand before git, for the caller to free. */
char *entrypoint_git_hook(void);

#endif
