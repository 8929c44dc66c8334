#include "monitor/launch.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

struct wrapper {
    const char *name;
    const char *valued;      /* letters of the options that take a value */
    const char *inert;       /* those with which it runs nothing */
    unsigned operands;       /* before the command */
    const char *long_valued; /* long options that take a value, each between blanks */
};

static const struct wrapper wrappers[] = {
    {"builtin", "", "", 0, ""},
    {"busybox", "", "", 0, ""},
    {"chrt", "", "p", 1, ""},
    {"command", "", "vV", 0, ""},
    {"doas", "uC", "", 0, ""},
    {"env", "uC", "", 0, " --unset --chdir "},
    {"exec", "a", "", 0, ""},
    {"flock", "wE", "", 1, " --timeout "},
    {"ionice", "cn", "p", 0, " --class --classdata "},
    {"nice", "n", "", 0, " --adjustment "},
    {"nohup", "", "", 0, ""},
    {"setsid", "", "", 0, ""},
    {"stdbuf", "ioe", "", 0, ""},
    {"sudo", "ugpCDRT", "l", 0, " --user --group --chdir "},
    {"taskset", "", "p", 1, ""},
    {"time", "fo", "", 0, " --format --output "},
    {"timeout", "sk", "", 1, " --signal --kill-after "},
    {"xargs", "adEILnPs", "", 0, " --max-args --max-procs --delimiter --arg-file "},
};

struct interpreter {
    const char *name;   /* a version may follow */
    const char *code;   /* letters of the options that give it code, or a module */
    const char *valued; /* those of other options that take a value */
};

static const struct interpreter interpreters[] = {
    {"python", "cm", "WX"}, {"pypy", "cm", "WX"}, {"node", "ep", "r"}, {"nodejs", "ep", "r"},
    {"perl", "eE", "IM"},   {"ruby", "e", "Ir"},  {"php", "rR", "d"},  {"lua", "e", "l"},
};

const char *launch_program(const struct shell_command *command)
{
    return command->count ? path_name(command->words[0].text) : "";
}

static struct launch launch_at(const struct shell_command *command, enum launch_kind kind,
                               size_t index, bool shell)
{
    return (struct launch){index < command->count ? kind : LAUNCH_NOTHING, index, shell};
}

/* A script's name, or none, or one that stands for the standard input. */
static struct launch launch_script(const struct shell_command *command, size_t index, bool shell)
{
    if (index >= command->count ||
        text_in(command->words[index].text, WORDS("-", "/dev/stdin", "/dev/fd/0")))
        return (struct launch){.kind = LAUNCH_INPUT, .shell = shell};
    return launch_at(command, LAUNCH_FILE, index, shell);
}

/* Whether a cluster of short options ends with one whose value is the next word. */
static bool value_follows(const char *cluster, const char *valued)
{
    const char *letter = strpbrk(cluster, valued);

    return letter && !letter[1];
}

static bool long_value_follows(const char *option, const char *long_valued)
{
    const char *found = strstr(long_valued, option);

    return found && found[strlen(option)] == ' ';
}

static struct launch launch_wrapped(const struct shell_command *command,
                                    const struct wrapper *wrapper)
{
    size_t index = 1;

    for (; index < command->count; index++) {
        const char *word = command->words[index].text;

        if (text_starts(word, "--"))
            index += long_value_follows(word, wrapper->long_valued);
        else if (*word == '-' && word[1] && strchr(wrapper->inert, word[1]))
            return (struct launch){0};
        else if (*word == '-')
            index += value_follows(word, wrapper->valued);
        else if (!strchr(word, '='))
            break;
    }
    return launch_at(command, LAUNCH_COMMAND, index + wrapper->operands, false);
}

static struct launch launch_shell(const struct shell_command *command)
{
    bool text = false, input = false;
    size_t index = 1;

    for (; index < command->count; index++) {
        const char *word = command->words[index].text;

        if (text_in(word, WORDS("--version", "--help")))
            return (struct launch){0};
        if (text_starts(word, "--")) {
            index += text_in(word, WORDS("--rcfile", "--init-file"));
            continue;
        }
        if ((*word != '-' && *word != '+') || !word[1])
            break;
        if (*word == '-' && strchr(word, 'n'))
            return (struct launch){0}; /* only checks the syntax */
        text |= strchr(word, 'c') != NULL;
        input |= strchr(word, 's') != NULL;
        index += value_follows(word, "oO");
    }
    if (text)
        return launch_at(command, LAUNCH_TEXT, index, true);
    return launch_script(command, input ? command->count : index, true);
}

static struct launch launch_interpreter(const struct shell_command *command,
                                        const struct interpreter *interpreter)
{
    size_t index = 1;

    for (; index < command->count; index++) {
        const char *word = command->words[index].text;

        if (*word != '-' || !word[1])
            break;
        if (text_in(word, WORDS("--version", "--help", "-V", "-v")))
            return (struct launch){0};
        if (text_in(word, WORDS("--eval", "--print")))
            return launch_at(command, LAUNCH_TEXT, index + 1, false);
        if (word[1] == '-')
            continue;
        if (strchr(interpreter->valued, word[1]))
            index += !word[2];
        else if (strpbrk(word, interpreter->code))
            return launch_at(command, LAUNCH_TEXT, index + value_follows(word, interpreter->code),
                             false);
    }
    return launch_script(command, index, false);
}

static struct launch launch_su(const struct shell_command *command)
{
    for (size_t index = 1; index < command->count; index++) {
        if (text_in(command->words[index].text, WORDS("-c", "--command")))
            return launch_at(command, LAUNCH_TEXT, index + 1, true);
    }
    return launch_script(command, command->count, true);
}

struct launch launch_of(const struct shell_command *command)
{
    const char *program = launch_program(command);

    if (text_in(program, WORDS("sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish")))
        return launch_shell(command);
    if (text_equal(program, "eval"))
        return launch_at(command, LAUNCH_WORDS, 1, true);
    if (text_in(program, WORDS("source", ".")))
        return launch_script(command, 1, true);
    if (text_equal(program, "su"))
        return launch_su(command);
    for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
        if (text_equal(program, wrappers[i].name))
            return launch_wrapped(command, &wrappers[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
        const char *version = text_after(program, interpreters[i].name);

        if (version && !version[strspn(version, "0123456789.")])
            return launch_interpreter(command, &interpreters[i]);
    }
    return (struct launch){0};
}
