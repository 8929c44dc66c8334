/* Turns the JSON of one rule, or of one source, into its tests. For rules.c. */
#ifndef MONITOR_RULE_READER_H
#define MONITOR_RULE_READER_H

#include "monitor/rules.h"

struct rule_reader {
    struct rules *rules;
    const char *file; /* what errors call it */
    struct error *error;
};

/* Sets an error that starts with the value's place, and returns -1. */
int rule_reader_fail(const struct rule_reader *reader, const cJSON *value, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Fails unless the value is an object with no other keys than these. */
int rule_reader_check(const struct rule_reader *reader, const cJSON *value,
                      const char *const *keys);
/* A pattern is a string, or a list of alternatives. The caller frees the result. */
char *rule_reader_pattern(const struct rule_reader *reader, const cJSON *value);
/* One of the levels, or "off". */
int rule_reader_level(const struct rule_reader *reader, const cJSON *value, struct rule *rule);

/* Both start from {0}, and leave something to free even when they fail. */
int rule_read(const struct rule_reader *reader, const cJSON *value, struct rule *rule);
int rule_read_commands(const struct rule_reader *reader, const cJSON *value,
                       struct command_tests *tests);
void rule_free(struct rule *rule);
void rule_free_commands(struct command_tests *tests);

#endif
