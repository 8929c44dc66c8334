/* Makes a session's entrypoint from the template, entrypoint.sh. */
#ifndef AGENT_ENTRYPOINT_H
#define AGENT_ENTRYPOINT_H

/* Claude Code will open in these folders (ended by NULL) without asking. The caller frees it. */
char *entrypoint_generate(const char *const *folders);

#endif
