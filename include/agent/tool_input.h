/* The input of one of Claude Code's tools, as a `tool` event holds it. */
#ifndef AGENT_TOOL_INPUT_H
#define AGENT_TOOL_INPUT_H

#include "base/json.h"

/* The file, address or query that the call is about, or NULL. It points into `input`. */
const char *tool_input_subject(const cJSON *input);

#endif
