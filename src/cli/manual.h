/*
 * The reference in its several forms, all made from the commands' descriptions and the table of
 * settings. Each writer appends a whole file to `out`.
 */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "base/buf.h"
#include "cli/help.h"

/* Declares `name` as each command that users see, in the order of the help. */
#define MANUAL_FOREACH_COMMAND(name)                                                               \
    for (const struct command *name = manual_command_after(NULL); (name) != NULL;                  \
         (name) = manual_command_after(name))

struct manual_entry {
    const char *label;
    const char *text;
};

/* Each ends with {0}. */
extern const struct manual_entry manual_statuses[], manual_variables[], manual_files[];

const struct command *manual_command_after(const struct command *previous);
/* The flags that stand for settings, as help_options() gives them. The caller frees the array. */
struct command_option *manual_setting_options(void);

/* Three things to say of a setting. The caller frees the first two. */
char *manual_type_of(const struct setting *setting);
char *manual_default_of(const struct setting *setting); /* "" if there is none */
const char *manual_untrusted_change(const struct setting *setting);

void manual_write_commands_man(struct buf *out);
void manual_write_config_man(struct buf *out);
void manual_write_commands_markdown(struct buf *out);
void manual_write_settings_markdown(struct buf *out);
void manual_write_bash(struct buf *out);
void manual_write_zsh(struct buf *out);
void manual_write_schema(struct buf *out);

#endif
