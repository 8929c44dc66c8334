/* Matches one simple command against the rules' tests. */
#ifndef MONITOR_COMMAND_MATCH_H
#define MONITOR_COMMAND_MATCH_H

#include "monitor/inner_command.h"
#include "monitor/rules.h"

/* Fill in all but the last two, and free with command_view_free(). */
struct command_view {
    struct shell_walker *walker; /* pays for the paths */
    const struct shell_command *command;
    const char *program;
    struct inner_command inner;
    const char *cwd; /* NULL if it is not known */
    bool on_socket;
    shell_taint sources; /* those that the command is, as far as they have been tried */

    struct strv paths; /* worked out when a test first asks */
    bool has_paths;
};

struct command_match {
    bool holds;
    bool redirects;      /* a redirection made it hold */
    shell_taint through; /* the sources that made it hold */
    bool piped;          /* their output came as its input */
    shell_taint awaited; /* it would hold if its input came from one of these */
};

struct command_match command_match(struct command_view *view, const struct command_tests *tests);
/* The command as a subject, for the caller to free. */
char *command_view_subject(const struct command_view *view);
void command_view_free(struct command_view *view);

#endif
