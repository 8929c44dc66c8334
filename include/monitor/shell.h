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

/* Bits that the visitor puts on a command's output. They follow it wherever it flows. */
typedef uint64_t shell_marks;

struct shell_word {
    char *text;        /* without quotes; variables stay as they were written */
    shell_marks marks; /* of the substitutions in it */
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
    const char *document;      /* a here-document or here-string, or NULL */
    shell_marks input;
};

struct shell_walker {
    /* Sees producers before their consumers, and returns the marks of the command's output. */
    shell_marks (*visit)(void *context, const struct shell_command *command);
    void *context;
    unsigned depth;
    size_t work;
    bool gave_up; /* set past either cap, or by the visitor; ends every walk */
};

/* Returns the marks of the text's output. The visitor may call this again with the same walker. */
shell_marks shell_walk(struct shell_walker *walker, const char *text, shell_marks input);

/* Counts a level of nesting, or gives up and returns false. shell_leave() follows a success. */
bool shell_enter(struct shell_walker *walker);
void shell_leave(struct shell_walker *walker);
/* Counts work against SHELL_WORK_MAX. Returns false once the walker has given up. */
bool shell_spend(struct shell_walker *walker, size_t bytes);

#endif
