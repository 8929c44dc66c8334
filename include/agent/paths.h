/* The programs and files in a sandbox that the log and the monitor know by their paths. */
#ifndef AGENT_PATHS_H
#define AGENT_PATHS_H

#include "agent/agent.h"
#include "protocol/sign_in_file.h"

/* Where an image that lacks Claude Code gets it; and a folder of ours, for when that is taken. */
#define INSIDE_PROGRAM "/usr/local/bin/claude"
#define INSIDE_LIBEXEC "/usr/local/libexec/claude-sandbox"

/* Whether a path is the script that stands before git on PATH, to report how its commands end. */
bool agent_is_git_hook(const char *path);
/* Whether a path is that hook, or among the image's programs, which the sandbox can't change. */
bool agent_is_system_path(const char *path);

#endif
