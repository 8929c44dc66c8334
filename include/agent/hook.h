/* What Claude Code tells a hook of a tool call. Pure, and trusts none of it. */
#ifndef AGENT_HOOK_H
#define AGENT_HOOK_H

#include "base/json.h"

/* `pieces`, ended by NULL, make up the hook's input. The caller frees the `tool` event. */
cJSON *agent_hook_event(const char *const *pieces);

#endif
