/* One match of a rule, before duplicates are dropped and the rate is limited. */
#ifndef MONITOR_MATCH_H
#define MONITOR_MATCH_H

#include "base/buf.h"
#include "monitor/rules.h"

#define SUBJECT_MAX 240

enum match_stage {
    MATCH_EXECUTED,  /* it is the program that is being executed */
    MATCH_ANNOUNCED, /* a shell or a wrapper is told to execute it */
    MATCH_IN_SHELL,  /* the shell does it, so no exec will show it: a builtin, a redirection */
};

/* The strings are borrowed for the length of the call. */
struct rule_match {
    const struct rule *rule;
    const char *subject; /* what broke it, for people to read */
    const char *program; /* the name of the command that did */
    enum match_stage stage;
};

struct match_sink {
    void (*emit)(void *context, const struct rule_match *match);
    void *context;
};

/*
 * Adds text to a subject, or "..." in its place past SUBJECT_MAX. Text is never cut, since the
 * journal would not recognise half of a secret.
 */
void subject_add(struct buf *subject, const char *text);

#endif
