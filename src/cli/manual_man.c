/* The man pages: claude-sandbox(1) and claude-sandbox-config(5). */
#include "base/text.h"
#include "cli/manual.h"

/* One line of text, with `code` in bold. Dashes and quotes stay ASCII, so that it can be pasted. */
static void add_line(struct buf *out, const char *text)
{
    bool in_code = false;

    /* At the start of a line, a dot would be a request. */
    buf_add_text(out, *text == '.' ? "\\&" : "");
    for (; *text; text++) {
        in_code ^= *text == '`';
        if (*text == '`')
            buf_add_text(out, in_code ? "\\fB" : "\\fR");
        else if (*text == '-')
            buf_add_text(out, "\\-");
        else if (*text == '\\')
            buf_add_text(out, "\\e");
        else if (*text == '\'' || *text == '~')
            buf_add_text(out, *text == '~' ? "\\(ti" : "\\(aq");
        else
            buf_add_char(out, *text);
    }
    buf_add_char(out, '\n');
}

static void add_paragraph(struct buf *out, const char *text)
{
    buf_add_text(out, ".PP\n");
    add_line(out, text);
}

static void add_item(struct buf *out, const char *label, const char *text)
{
    AUTO_FREE char *bold = xasprintf("`%s`", label);

    buf_add_text(out, ".TP\n");
    add_line(out, bold);
    add_line(out, text);
}

static void add_examples(struct buf *out, const char *const *lines)
{
    buf_add_text(out, ".PP\n.RS 2\n.EX\n");
    for (; lines && *lines; lines++)
        add_line(out, *lines);
    buf_add_text(out, ".EE\n.RE\n");
}

static void add_options(struct buf *out, const struct command_option *options)
{
    for (; options && options->name; options++) {
        AUTO_FREE char *label = help_option_label(options);

        add_item(out, label, options->help);
    }
}

static void add_entries(struct buf *out, const char *title, const struct manual_entry *entries)
{
    buf_printf(out, ".SH %s\n", title);
    for (; entries->label; entries++)
        add_item(out, entries->label, entries->text);
}

static void add_title(struct buf *out, const char *title, int section, const char *name_line)
{
    buf_printf(out, ".TH %s %d \"\" \"claude-sandbox " VERSION "\"\n.nh\n.ad l\n.SH NAME\n", title,
               section);
    add_line(out, name_line);
}

static void add_see_also(struct buf *out, const char *other_page)
{
    buf_add_text(out, ".SH SEE ALSO\n");
    add_line(out, other_page);
    add_paragraph(out, "The whole manual, with the threat model, is in `share/doc/claude-sandbox` "
                       "under the installation's prefix.");
}

void manual_write_commands_man(struct buf *out)
{
    AUTO_FREE struct command_option *common = manual_setting_options();

    add_title(out, "CLAUDE-SANDBOX", 1, "claude-sandbox - run Claude Code in a hardened container");
    buf_add_text(out, ".SH SYNOPSIS\n");
    add_line(out, "`claude-sandbox` COMMAND [OPTIONS]");
    buf_add_text(out, ".SH DESCRIPTION\n");
    add_line(out, "Runs Claude Code in a hardened container, and keeps secrets, network decisions "
                  "and the audit trail on the host. It is unofficial. Its own messages go to "
                  "stderr, so a command's output can be piped.");
    buf_add_text(out, ".SH COMMANDS\n");
    MANUAL_FOREACH_COMMAND(command) {
        AUTO_FREE char *usage = xasprintf("%s %s", command->name, command->usage);

        buf_add_text(out, ".SS\n");
        add_line(out, usage);
        add_line(out, command->description);
        if (command->takes_settings)
            add_line(out, "It takes the COMMON OPTIONS.");
        add_options(out, command->options);
        add_examples(out, command->examples);
    }
    buf_add_text(out, ".SH COMMON OPTIONS\n");
    add_options(out, common);
    add_entries(out, "EXIT STATUS", manual_statuses);
    add_entries(out, "ENVIRONMENT", manual_variables);
    add_entries(out, "FILES", manual_files);
    add_see_also(out, "`claude-sandbox-config`(5)");
}

static void add_setting(struct buf *out, const struct setting *setting)
{
    AUTO_FREE char *type = manual_type_of(setting);
    AUTO_FREE char *usual = manual_default_of(setting);
    const char *change = manual_untrusted_change(setting);
    AUTO_BUF struct buf facts = {0};

    buf_printf(&facts, "Type: %s.", type);
    if (*usual)
        buf_printf(&facts, " Default: %s.", usual);
    if (setting->flag)
        buf_printf(&facts, " Flag: `--%s`.", setting->flag);
    if (*change)
        buf_printf(&facts, " An untrusted repository may %s.", change);
    add_item(out, setting->key, setting->help);
    buf_add_text(out, ".br\n");
    add_line(out, buf_text(&facts));
}

void manual_write_config_man(struct buf *out)
{
    add_title(out, "CLAUDE-SANDBOX-CONFIG", 5,
              "claude-sandbox-config - the settings of claude-sandbox");
    buf_add_text(out, ".SH DESCRIPTION\n");
    add_line(out, "Later layers win: the defaults, `~/.config/claude-sandbox/config.json`, the "
                  "repository's `" CONFIG_REPOSITORY_FILE "`, your file for the project, and "
                  "flags. Lists add up across them. A repository's file may tighten the sandbox; "
                  "the rest of it applies only after `claude-sandbox trust`.");
    add_paragraph(out, "A file is JSON with comments and trailing commas, and a key such as "
                       "`limits.memory` is a member of its section. A size is like `8g` or `512m`, "
                       "a duration like `90s` or `1h30m`, and a command is a list of words. A "
                       "secret source is an object with one of `env`, `file` and `command`.");
    add_examples(out, WORDS("{", "  \"limits\": {\"memory\": \"8g\"},",
                            "  \"network\": {\"read\": [\"docs.python.org\"]},",
                            "  \"git\": {\"read_token\": {\"env\": \"MY_TOKEN\"}},", "}"));
    buf_add_text(out, ".SH SETTINGS\n");
    for (const struct setting *setting = settings; setting->key; setting++)
        add_setting(out, setting);
    add_see_also(out, "`claude-sandbox`(1)");
}
