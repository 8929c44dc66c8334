#include "monitor/inner_command.h"

#include <string.h>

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

static struct inner_command inner_at(const struct shell_command *command, enum inner_kind kind,
                                     size_t index, bool shell)
{
    return (struct inner_command){index < command->count ? kind : INNER_NONE, index, shell};
}

/* A script's name, or none, or one that stands for the standard input. */
static struct inner_command inner_script(const struct shell_command *command, size_t index,
                                         bool shell)
{
    if (index >= command->count ||
        text_in(command->words[index].text, WORDS("-", "/dev/stdin", "/dev/fd/0")))
        return (struct inner_command){.kind = INNER_INPUT, .shell = shell};
    return inner_at(command, INNER_FILE, index, shell);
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

static struct inner_command inner_wrapped(const struct shell_command *command,
                                          const struct wrapper *wrapper)
{
    size_t index = 1;

    for (; index < command->count; index++) {
        const char *word = command->words[index].text;

        if (text_starts(word, "--"))
            index += long_value_follows(word, wrapper->long_valued);
        else if (*word == '-' && word[1] && strchr(wrapper->inert, word[1]))
            return (struct inner_command){0};
        else if (*word == '-')
            index += value_follows(word, wrapper->valued);
        else if (!strchr(word, '='))
            break;
    }
    return inner_at(command, INNER_COMMAND, index + wrapper->operands, false);
}

static struct inner_command inner_shell(const struct shell_command *command)
{
    bool text = false, input = false;
    size_t index = 1;

    for (; index < command->count; index++) {
        const char *word = command->words[index].text;

        if (text_in(word, WORDS("--version", "--help")))
            return (struct inner_command){0};
        if (text_starts(word, "--")) {
            index += text_in(word, WORDS("--rcfile", "--init-file"));
            continue;
        }
        if ((*word != '-' && *word != '+') || !word[1])
            break;
        if (*word == '-' && strchr(word, 'n'))
            return (struct inner_command){0}; /* only checks the syntax */
        text |= strchr(word, 'c') != NULL;
        input |= strchr(word, 's') != NULL;
        index += value_follows(word, "oO");
    }
    if (text)
        return inner_at(command, INNER_TEXT, index, true);
    return inner_script(command, input ? command->count : index, true);
}

static struct inner_command inner_interpreter(const struct shell_command *command,
                                              const struct interpreter *interpreter)
{
    size_t index = 1;

    for (; index < command->count; index++) {
        const char *word = command->words[index].text;

        if (*word != '-' || !word[1])
            break;
        if (text_in(word, WORDS("--version", "--help", "-V", "-v")))
            return (struct inner_command){0};
        if (text_in(word, WORDS("--eval", "--print")))
            return inner_at(command, INNER_TEXT, index + 1, false);
        if (word[1] == '-')
            continue;
        if (strchr(interpreter->valued, word[1]))
            index += !word[2];
        else if (strpbrk(word, interpreter->code))
            return inner_at(command, INNER_TEXT, index + value_follows(word, interpreter->code),
                            false);
    }
    return inner_script(command, index, false);
}

static struct inner_command inner_su(const struct shell_command *command)
{
    for (size_t index = 1; index < command->count; index++) {
        if (text_in(command->words[index].text, WORDS("-c", "--command")))
            return inner_at(command, INNER_TEXT, index + 1, true);
    }
    return inner_script(command, command->count, true);
}

struct inner_command inner_command_of(const struct shell_command *command)
{
    const char *program = shell_program(command);

    if (text_in(program, WORDS("sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish")))
        return inner_shell(command);
    if (text_equal(program, "eval"))
        return inner_at(command, INNER_WORDS, 1, true);
    if (text_in(program, WORDS("source", ".")))
        return inner_script(command, 1, true);
    if (text_equal(program, "su"))
        return inner_su(command);
    for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
        if (text_equal(program, wrappers[i].name))
            return inner_wrapped(command, &wrappers[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
        const char *version = text_after(program, interpreters[i].name);

        if (version && !version[strspn(version, "0123456789.")])
            return inner_interpreter(command, &interpreters[i]);
    }
    return (struct inner_command){0};
}
