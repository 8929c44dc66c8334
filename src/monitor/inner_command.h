/* What a command goes on to run: the command behind a wrapper, or an interpreter's code. */
#ifndef MONITOR_INNER_COMMAND_H
#define MONITOR_INNER_COMMAND_H

#include "monitor/shell.h"

enum inner_kind {
    INNER_NONE,
    INNER_COMMAND, /* the words from `index` on: env, sudo, xargs */
    INNER_WORDS,   /* the words from `index` on, joined, as code: eval */
    INNER_TEXT,    /* the word at `index`, as code: sh -c */
    INNER_FILE,    /* the file that the word at `index` names */
    INNER_INPUT,   /* its standard input, as code */
};

struct inner_command {
    enum inner_kind kind;
    size_t index;
    bool shell; /* the code is shell text */
};

struct inner_command inner_command_of(const struct shell_command *command);

#endif
