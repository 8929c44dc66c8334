/* Sorts a command's arguments into options, settings, operands and words. */
#include <string.h>

#include "base/text.h"
#include "cli/command.h"
#include "config/settings.h"

const struct command_option option_config = {"config", 0, "FILE",
                                             "read this in place of your config file"};
const struct command_option option_help = {"help", 'h', NULL, "show this help"};

struct known_option {
    const char *name; /* NULL if there is no such option */
    bool takes_value;
    bool is_setting;
};

static bool is_called(const char *its_name, char its_letter, const char *name, char letter)
{
    return name ? text_equal(its_name, name) : its_letter == letter;
}

/* By its name or, if that is NULL, its letter. Adds the names it passed over to `others`. */
static struct known_option look_up(const struct command *command, const char *name, char letter,
                                   struct strv *others)
{
    for (const struct command_option *option = command->options; option && option->name; option++) {
        if (is_called(option->name, option->letter, name, letter))
            return (struct known_option){option->name, option->value != NULL, false};
        strv_add(others, option->name);
    }
    if (is_called(option_help.name, option_help.letter, name, letter))
        return (struct known_option){option_help.name, false, false};
    if (!command->takes_settings)
        return (struct known_option){0};
    if (text_equal(name, option_config.name))
        return (struct known_option){option_config.name, true, false};
    for (const struct setting *setting = settings; setting->key; setting++) {
        if (!setting->flag)
            continue;
        if (is_called(setting->flag, setting->letter, name, letter))
            return (struct known_option){setting->flag, setting->kind != KIND_SWITCH, true};
        strv_add(others, setting->flag);
    }
    return (struct known_option){0};
}

static int refuse_option(const struct command *command, const char *argument, const char *name,
                         const struct strv *others, struct error *error)
{
    const char *near = name ? text_closest(name, strv_array(others)) : NULL;
    const int shown = name ? (int)strlen(name) + 2 : 2;

    if (near)
        return error_set(error, "unknown option %.*s (did you mean --%s?)", shown, argument, near);
    return error_set(error, "unknown option %.*s (see `claude-sandbox %s --help`%s)", shown,
                     argument, command->name,
                     command->takes_words ? "; words for the sandbox go after --" : "");
}

/* Returns how many arguments the option used. */
static int take_option(struct invocation *call, const char *const *arguments, struct error *error)
{
    const char *argument = arguments[0];
    const bool is_long = argument[1] == '-';
    const size_t length = is_long ? strcspn(argument, "=") : 2;
    const char *attached = argument[length] ? argument + length + (argument[length] == '=') : NULL;
    AUTO_FREE char *name = is_long ? xstrndup(argument + 2, length - 2) : NULL;
    AUTO_STRV struct strv others = {0};
    const struct known_option option = look_up(call->command, name, argument[1], &others);

    if (!option.name)
        return refuse_option(call->command, argument, name, &others, error);
    const bool uses_next = option.takes_value && !attached;
    if (uses_next && (!arguments[1] || text_equal(arguments[1], "--")))
        return error_set(error, "--%s needs a value (see `claude-sandbox %s --help`)", option.name,
                         call->command->name);
    if (attached && !option.takes_value && !option.is_setting)
        return error_set(error, "--%s takes no value", option.name);

    struct strv *pairs = option.is_setting ? &call->settings : &call->options;
    strv_add(pairs, option.name);
    strv_add(pairs, uses_next           ? arguments[1]
                    : attached          ? attached
                    : option.is_setting ? "true"
                                        : "");
    return uses_next ? 2 : 1;
}

static int check_counts(const struct invocation *call, struct error *error)
{
    const struct command *command = call->command;
    const char *extra = invocation_operand(call, command->operands_max);

    if (!extra && !command->takes_words)
        extra = strv_array(&call->words)[0];
    if (extra)
        return error_set(error, "unexpected \"%s\" (usage: claude-sandbox %s %s)", extra,
                         command->name, command->usage);
    if (call->operands.count < command->operands_min)
        return error_set(error, "an argument is missing (usage: claude-sandbox %s %s)",
                         command->name, command->usage);
    return 0;
}

int invocation_parse(struct invocation *call, const struct command *command,
                     const char *const *arguments, struct error *error)
{
    *call = (struct invocation){.command = command};
    if (command->unparsed) {
        strv_add_all(&call->words, arguments);
        return 0;
    }
    while (*arguments && !text_equal(*arguments, "--")) {
        if (arguments[0][0] != '-' || !arguments[0][1]) {
            strv_add(&call->operands, *arguments++);
            continue;
        }
        const int used = take_option(call, arguments, error);
        if (used < 0)
            return -1;
        arguments += used;
    }
    if (*arguments)
        strv_add_all(&call->words, arguments + 1);
    return invocation_has(call, option_help.name) ? 0 : check_counts(call, error);
}

void invocation_free(struct invocation *call)
{
    strv_free(&call->operands);
    strv_free(&call->words);
    strv_free(&call->options);
    strv_free(&call->settings);
}

bool invocation_has(const struct invocation *call, const char *option)
{
    return invocation_value(call, option) != NULL;
}

const char *invocation_value(const struct invocation *call, const char *option)
{
    for (size_t i = call->options.count; i >= 2; i -= 2) {
        if (text_equal(call->options.items[i - 2], option))
            return call->options.items[i - 1];
    }
    return NULL;
}

void invocation_values(const struct invocation *call, const char *option, struct strv *out)
{
    for (size_t i = 0; i + 1 < call->options.count; i += 2) {
        if (text_equal(call->options.items[i], option))
            strv_add(out, call->options.items[i + 1]);
    }
}

const char *invocation_operand(const struct invocation *call, size_t index)
{
    return index < call->operands.count ? call->operands.items[index] : NULL;
}

struct config *invocation_config(const struct invocation *call, const char *repository,
                                 struct error *error)
{
    const struct config_sources sources = {
        .file = invocation_value(call, option_config.name),
        .repository = repository,
        .flags = &call->settings,
    };

    return config_load(&sources, error);
}
