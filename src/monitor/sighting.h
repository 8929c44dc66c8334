/* One breach of a rule, before echoes are dropped and repeats are folded. */
#ifndef MONITOR_SIGHTING_H
#define MONITOR_SIGHTING_H

#include "base/buf.h"
#include "monitor/rules.h"

#define SUBJECT_MAX 240

enum sighting_stage {
    SIGHTING_EXECUTED,  /* it is the program that is being executed */
    SIGHTING_ANNOUNCED, /* a shell or a wrapper is told to execute it */
    SIGHTING_IN_SHELL,  /* the shell does it, so no exec will show it: a builtin, a redirection */
};

/* The strings are borrowed for the length of the call. */
struct sighting {
    const struct rule *rule;
    const char *subject; /* what broke it, for people to read */
    const char *program; /* the name of the command that did */
    enum sighting_stage stage;
};

struct sighting_sink {
    void (*emit)(void *context, const struct sighting *sighting);
    void *context;
};

/*
 * Adds text to a subject, or "..." in its place past SUBJECT_MAX. Text is never cut, since the
 * journal would not recognise half of a secret.
 */
void subject_add(struct buf *subject, const char *text);

#endif
