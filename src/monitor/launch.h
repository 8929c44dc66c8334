/* What a command goes on to run: the command behind a wrapper, or an interpreter's code. */
#ifndef MONITOR_LAUNCH_H
#define MONITOR_LAUNCH_H

#include "monitor/shell.h"

enum launch_kind {
    LAUNCH_NOTHING,
    LAUNCH_COMMAND, /* the words from `index` on: env, sudo, xargs */
    LAUNCH_WORDS,   /* the words from `index` on, joined, as code: eval */
    LAUNCH_TEXT,    /* the word at `index`, as code: sh -c */
    LAUNCH_FILE,    /* the file that the word at `index` names */
    LAUNCH_INPUT,   /* its standard input, as code */
};

struct launch {
    enum launch_kind kind;
    size_t index;
    bool shell; /* the code is shell text */
};

/* The program's name, without its folder; "" if the command has no words. Points into it. */
const char *launch_program(const struct shell_command *command);
struct launch launch_of(const struct shell_command *command);

#endif
