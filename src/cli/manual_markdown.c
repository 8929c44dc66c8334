/* docs/commands.md, and the table at the end of docs/configuration.md. */
#include <string.h>

#include "base/text.h"
#include "cli/manual.h"

/* Outside code spans, what Markdown would take for markup is escaped. */
static void add_prose(struct buf *out, const char *text)
{
    bool in_code = false;

    for (; *text; text++) {
        in_code ^= *text == '`';
        if (*text == '|' || (!in_code && strchr("*<", *text)))
            buf_add_char(out, '\\');
        buf_add_char(out, *text);
    }
}

static void add_row(struct buf *out, const char *const *cells)
{
    for (; *cells; cells++) {
        buf_add_text(out, "| ");
        add_prose(out, *cells);
        buf_add_text(out, **cells ? " " : "");
    }
    buf_add_text(out, "|\n");
}

static void add_head(struct buf *out, const char *const *titles)
{
    buf_add_char(out, '\n');
    add_row(out, titles);
    for (; *titles; titles++)
        buf_add_text(out, "|---");
    buf_add_text(out, "|\n");
}

static char *as_code(const char *text)
{
    return xasprintf("`%s`", text);
}

static void add_options(struct buf *out, const struct command_option *options)
{
    add_head(out, WORDS("Option", "Meaning"));
    for (; options->name; options++) {
        AUTO_FREE char *label = help_option_label(options);
        AUTO_FREE char *code = as_code(label);

        add_row(out, WORDS(code, options->help));
    }
}

static void add_command(struct buf *out, const struct command *command)
{
    buf_printf(out, "\n## %s\n\n    claude-sandbox %s%s%s\n\n", command->name, command->name,
               *command->usage ? " " : "", command->usage);
    add_prose(out, command->description);
    if (command->takes_settings)
        buf_add_text(out, " It takes the [common options](#common-options).");
    buf_add_char(out, '\n');
    if (command->options)
        add_options(out, command->options);
    buf_add_text(out, "\n```sh\n");
    for (const char *const *example = command->examples; example && *example; example++)
        buf_printf(out, "%s\n", *example);
    buf_add_text(out, "```\n");
}

static void add_entries(struct buf *out, const char *title, const char *column,
                        const struct manual_entry *entries)
{
    buf_printf(out, "\n## %s\n", title);
    add_head(out, WORDS(column, "Meaning"));
    for (; entries->label; entries++) {
        AUTO_FREE char *code = as_code(entries->label);

        add_row(out, WORDS(code, entries->text));
    }
}

void manual_write_commands_markdown(struct buf *out)
{
    AUTO_FREE struct command_option *common = manual_setting_options();

    buf_add_text(out, "# Commands\n\n<!-- `make docs` writes this page from src/cli. -->\n\n"
                      "Our own messages go to stderr, so a command's output can be piped.\n");
    add_head(out, WORDS("Command", "Does"));
    MANUAL_FOREACH_COMMAND(command) {
        AUTO_FREE char *link = xasprintf("[%s](#%s)", command->name, command->name);

        add_row(out, WORDS(link, command->summary));
    }
    MANUAL_FOREACH_COMMAND(command)
        add_command(out, command);
    buf_add_text(out, "\n## Common options\n\n"
                      "Most stand for a [setting](configuration.md#settings), and outrank the "
                      "files. One for a list can be repeated.\n");
    add_options(out, common);
    add_entries(out, "Exit status", "Status", manual_statuses);
    add_entries(out, "Environment", "Variable", manual_variables);
    add_entries(out, "Files", "Path", manual_files);
}

void manual_write_settings_markdown(struct buf *out)
{
    add_head(out, WORDS("Key", "Type", "Default", "Meaning", "Untrusted may"));
    for (const struct setting *setting = settings; setting->key; setting++) {
        AUTO_FREE char *key = setting->flag ? xasprintf("`%s`, `--%s`", setting->key, setting->flag)
                                            : as_code(setting->key);
        AUTO_FREE char *type = manual_type_of(setting);
        AUTO_FREE char *usual = manual_default_of(setting);

        add_row(out, WORDS(key, type, usual, setting->help, manual_untrusted_change(setting)));
    }
}
