/* Completions for bash and zsh. Each is a table made here, and a script from assets/ to use it. */
#include <string.h>

#include "base/asset.h"
#include "base/text.h"
#include "cli/manual.h"

/* What an option's value may be: "@file", "@folder", some words, or "". The caller frees it. */
static char *values_of(const struct command *command, const struct command_option *option)
{
    const struct setting *setting = command->takes_settings ? setting_by_flag(option->name) : NULL;
    AUTO_STRV struct strv words = {0};

    if (setting && setting->choices)
        strv_add_all(&words, setting->choices);
    else if (text_equal(option->value, "GPUS"))
        strv_add_all(&words, WORDS("all", "auto", "none"));
    else if (text_equal(option->value, "FILE"))
        strv_add(&words, "@file");
    else if (text_in(option->value, WORDS("FOLDER", "REPO")))
        strv_add(&words, "@folder");
    for (enum level level = 0; text_equal(option->value, "LEVEL") && level < LEVEL_COUNT; level++)
        strv_add(&words, level_name(level));
    return strv_join(&words, " ");
}

/* The same for an operand; "@run" and "@logs" are the sessions in that part of the state folder. */
static const char *operands_of(const struct command *command)
{
    if (strstr(command->usage, "SESSION"))
        return command->group == GROUP_LIVE ? "@run" : "@logs";
    return strstr(command->usage, "REPO") ? "@folder" : "";
}

static void add_bash_command(struct buf *out, const struct command *command)
{
    AUTO_FREE struct command_option *options = help_options(command);

    buf_printf(out, "    %s)\n        operands='%s'\n        options='", command->name,
               operands_of(command));
    for (const struct command_option *option = options; option->name; option++)
        buf_printf(out, "%s--%s", option == options ? "" : " ", option->name);
    buf_add_text(out, "'\n        case $2 in\n");
    for (const struct command_option *option = options; option->name; option++) {
        if (!option->value)
            continue;
        AUTO_FREE char *values = values_of(command, option);
        buf_printf(out, "        --%s", option->name);
        if (option->letter)
            buf_printf(out, " | -%c", option->letter);
        buf_printf(out, ") values='%s' ;;\n", *values ? values : "@any");
    }
    buf_add_text(out, "        esac\n        ;;\n");
}

void manual_write_bash(struct buf *out)
{
    buf_add_text(out, asset_find("assets/completion.bash")->data);
    buf_add_text(out, "\n_claude_sandbox_describe() {\n    commands='help");
    MANUAL_FOREACH_COMMAND(command)
        buf_printf(out, " %s", command->name);
    buf_add_text(out, "'\n    case $1 in\n");
    MANUAL_FOREACH_COMMAND(command) {
        if (!command->unparsed)
            add_bash_command(out, command);
    }
    buf_add_text(out, "    esac\n}\n");
}

static void add_zsh_text(struct buf *spec, const char *text)
{
    for (; *text; text++) {
        if (strchr("[]:\\", *text))
            buf_add_char(spec, '\\');
        buf_add_char(spec, *text);
    }
}

static void add_zsh_action(struct buf *spec, const char *values)
{
    if (text_in(values, WORDS("@file", "@folder")))
        buf_add_text(spec, text_equal(values, "@file") ? "_files" : "_files -/");
    else if (*values == '@')
        buf_printf(spec, "{_claude_sandbox_sessions %s}", values + 1);
    else if (*values)
        buf_printf(spec, "(%s)", values);
    else
        buf_add_char(spec, ' ');
}

static void add_zsh_word(struct buf *out, const char *word)
{
    buf_add_text(out, "        ");
    text_shell_quote(out, word);
    buf_add_char(out, '\n');
}

static void add_zsh_option(struct buf *out, const struct command *command,
                           const struct command_option *option, bool by_letter)
{
    AUTO_BUF struct buf spec = {0};

    if (by_letter)
        buf_printf(&spec, "*-%c%s[", option->letter, option->value ? "+" : "");
    else
        buf_printf(&spec, "*--%s%s[", option->name, option->value ? "=" : "");
    add_zsh_text(&spec, option->help);
    buf_add_char(&spec, ']');
    if (option->value) {
        AUTO_FREE char *values = values_of(command, option);

        buf_add_char(&spec, ':');
        add_zsh_text(&spec, option->value);
        buf_add_char(&spec, ':');
        add_zsh_action(&spec, values);
    }
    add_zsh_word(out, buf_text(&spec));
}

static void add_zsh_command(struct buf *out, const struct command *command)
{
    AUTO_FREE struct command_option *options = help_options(command);
    AUTO_BUF struct buf operands = {0};

    buf_printf(out, "    %s) specs=(\n", command->name);
    for (const struct command_option *option = options; option->name; option++) {
        add_zsh_option(out, command, option, false);
        if (option->letter)
            add_zsh_option(out, command, option, true);
    }
    buf_add_text(&operands, "*:argument:");
    add_zsh_action(&operands, operands_of(command));
    if (command->operands_max > 0)
        add_zsh_word(out, buf_text(&operands));
    buf_add_text(out, "    ) ;;\n");
}

void manual_write_zsh(struct buf *out)
{
    buf_add_text(out, "#compdef claude-sandbox\n\n_claude_sandbox_describe() {\n    names=(\n");
    MANUAL_FOREACH_COMMAND(command) {
        AUTO_FREE char *entry = xasprintf("%s:%s", command->name, command->summary);

        add_zsh_word(out, entry);
    }
    buf_add_text(out, "    )\n    case $1 in\n");
    MANUAL_FOREACH_COMMAND(command) {
        if (!command->unparsed)
            add_zsh_command(out, command);
    }
    buf_add_text(out, "    esac\n}\n\n");
    buf_add_text(out, asset_find("assets/completion.zsh")->data);
}
