/* What `login` and `logout` share: a sandbox with Claude Code in it, and nothing of any project. */
#ifndef CLI_SIGN_IN_SESSION_H
#define CLI_SIGN_IN_SESSION_H

#include "agent/sign_in.h"
#include "cli/command.h"

/* Returns as a command does. */
int sign_in_session_run(const struct invocation *call, enum sign_in_action action,
                        struct error *error);

#endif
