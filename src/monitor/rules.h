/* The monitor's rules, read from data. docs/monitor.md describes the format. */
#ifndef MONITOR_RULES_H
#define MONITOR_RULES_H

#include "base/pattern.h"
#include "config/config.h"
#include "monitor/shell.h"

#define RULES_ASSET "security/monitor-rules.json"
#define RULES_SOURCES_MAX 64 /* each has a bit of shell_taint */
#define RULES_DISTINCT_MAX 1024

struct pattern_list {
    struct pattern **items;
    size_t count;
};

/* Holds for a command if every field that is set does. */
struct command_test {
    struct pattern *program;
    struct pattern_list arguments; /* each matches some argument */
    struct pattern_list sequence;  /* they match arguments that follow one another */
    struct pattern *unless;        /* matches no argument */
    struct pattern *only;          /* matches every argument */
    struct pattern *cwd;           /* matches its working folder, or "" if that is unknown */
    struct pattern *path;          /* matches a file that it names or reads */
    struct pattern *redirect;      /* matches the target of a redirection */
    struct pattern *writes;        /* matches the target of one for output */
    bool on_socket;     /* it runs its input, and one socket is both that and its output */
    shell_taint is;     /* it is itself one of these sources */
    shell_taint is_not; /* it is none of these */
    shell_taint runs;   /* it runs what one of these sources printed */
    shell_taint fed_by; /* it is given what one of them printed */
};

/* Holds if any does. */
struct command_tests {
    struct command_test *items;
    size_t count;
};

struct field_test {
    char *name;              /* of a field, or of a list... */
    char *member;            /* ...and of a field in any of its elements */
    struct pattern *matches; /* each of these three may be unset */
    struct pattern *unless;
    int64_t above;
};

struct rule_event_test {
    char *type;
    struct field_test *fields;
    size_t field_count;
};

/* Makes a rule wait until its events add up. */
struct threshold {
    int64_t total;     /* 0: every event counts by itself */
    int64_t within_ms; /* 0: the whole session */
    char *sum;         /* the field to add up; NULL counts events */
    char *distinct;    /* a template: events that fill it alike count once */
    char *per;         /* a template: events that fill it alike have a total of their own */
};

/* A rule without tests is raised only as an event's `finding`. */
struct rule {
    char *id;
    char *message;
    char *subject; /* a template such as "{host}:{port}", or NULL */
    enum level level;
    bool silenced;
    struct command_tests commands;
    struct rule_event_test *events;
    size_t event_count;
    struct threshold threshold;
};

/* A kind of command whose output the rules follow, such as a download. */
struct taint_source {
    char *name;
    struct command_tests commands;
};

struct rules {
    struct rule *items;
    size_t count;
    struct taint_source sources[RULES_SOURCES_MAX];
    size_t source_count;
    struct pattern_set *patterns;
};

/*
 * The built-in rules or the user's file, then the config's rules and levels. The caller frees them.
 * `workspace` is the path inside the sandbox that patterns know as {workspace}, or NULL.
 */
struct rules *rules_load(const struct config *config, const char *workspace, struct error *error);
void rules_free(struct rules *rules);
struct rule *rules_find(const struct rules *rules, const char *id); /* or NULL */

#endif
