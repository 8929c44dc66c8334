/* --help, made from the commands' descriptions and the table of settings. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"
#include "config/settings.h"

/* Every option of a command, settings too; ends with {0}. The caller frees the array alone. */
struct command_option *help_options(const struct command *command);
/* "-m, --memory SIZE", for the caller to free. */
char *help_option_label(const struct command_option *option);

void help_print_overview(void);
void help_print_command(const struct command *command);

#endif
