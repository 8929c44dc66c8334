/*
 * Splits shell text into simple commands without running or expanding anything. Any bytes are
 * accepted, in time linear in their number: what a shell would refuse is read as well as it can be.
 */
#ifndef MONITOR_SHELL_H
#define MONITOR_SHELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of groups, substitutions and whatever the visitor enters, together. */
#define SHELL_DEPTH_MAX 32
/* The bytes that one walker may read and copy, each time that it does, and what a word adds. */
#define SHELL_WORK_MAX ((size_t)8 << 20)
#define SHELL_WORD_COST 128
/* Stands in a word for what a substitution would put there. */
#define SHELL_SUBSTITUTED "$..."

/* Taint: bits that the visitor puts on a command's output. They follow it wherever it flows. */
typedef uint64_t shell_taint;

struct shell_word {
    char *text;        /* without quotes; variables stay as they were written */
    shell_taint taint; /* of the substitutions in it */
};

struct shell_words {
    struct shell_word *items;
    size_t count;
    size_t capacity;
};

/* Valid during the visit only. */
struct shell_command {
    const struct shell_word *words; /* without leading assignments; may be none */
    size_t count;
    struct shell_words reads;  /* the targets of < and <> */
    struct shell_words writes; /* those of >, >> and >& */
    const char *heredoc;       /* a here-document or here-string, or NULL */
    shell_taint input;
};

/* The program's name, without its folder; "" if the command has no words. Points into it. */
const char *shell_program(const struct shell_command *command);

struct shell_walker {
    /* Sees producers before their consumers, and returns the taint of the command's output. */
    shell_taint (*visit)(void *context, const struct shell_command *command);
    void *context;
    unsigned depth;
    size_t work;
    bool gave_up; /* set past either cap, or by the visitor; ends every walk */
};

/* Returns the taint of the text's output. The visitor may call this again with the same walker. */
shell_taint shell_walk(struct shell_walker *walker, const char *text, shell_taint input);

#endif
