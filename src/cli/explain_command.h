/* `explain -- COMMAND`: what the monitor would make of a command, which is not run. */
#ifndef CLI_EXPLAIN_COMMAND_H
#define CLI_EXPLAIN_COMMAND_H

#include "config/config.h"

/* One word is shell text; several are a command's words. Returns an exit status, or -1. */
int explain_command(const struct config *config, const struct strv *words, struct error *error);

#endif
