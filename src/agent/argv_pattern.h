/*
 * Patterns for a list of arguments: the WORDS of assets/housekeeping.json. Matching never goes back
 * on a choice, so it takes time linear in the size of the list.
 */
#ifndef AGENT_ARGV_PATTERN_H
#define AGENT_ARGV_PATTERN_H

#include "base/json.h"
#include "base/pattern.h"

struct argv_pattern;

/* Start from the first field. It owns what it compiles, and points into the JSON it is given. */
struct argv_compiler {
    struct pattern_set *patterns;
    struct argv_pattern *compiled; /* the latest first */
};

const struct argv_pattern *argv_pattern_compile(struct argv_compiler *compiler, const cJSON *words,
                                                struct error *error);
/* Compiles an object's member as the group of that name. */
int argv_pattern_define(struct argv_compiler *compiler, const cJSON *member, struct error *error);
void argv_compiler_free(struct argv_compiler *compiler);

struct argv_cursor {
    const cJSON *word; /* NULL past the last */
    int64_t rounds;    /* of the latest "repeat" */
};

/* Moves the cursor past the words that match. It stays where it is if they don't. */
bool argv_pattern_take(const struct argv_pattern *pattern, struct argv_cursor *cursor);

#endif
