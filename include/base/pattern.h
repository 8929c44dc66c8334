/*
 * Regular expressions for hostile text. A pattern matches a whole text, at a cost that is capped in
 * proportion to the text's length, and `{name}` in it stands for a term that was defined before.
 */
#ifndef BASE_PATTERN_H
#define BASE_PATTERN_H

#include <stdbool.h>

#include "base/error.h"

struct pattern;
struct pattern_set; /* owns the terms and the patterns */

struct pattern_set *pattern_set_new(void);
void pattern_set_free(struct pattern_set *set);

int pattern_define(struct pattern_set *set, const char *name, const char *source,
                   struct error *error);
/* A term that matches exactly this text, or with NULL, nothing. */
void pattern_define_literal(struct pattern_set *set, const char *name, const char *text);

/* Equal sources share one pattern. */
struct pattern *pattern_compile(struct pattern_set *set, const char *source, struct error *error);
bool pattern_matches(const struct pattern *pattern, const char *text);
/* The same, for a short text that comes again and again, such as a program's name. */
bool pattern_matches_name(struct pattern *pattern, const char *name);

/* Whether a match was abandoned as too costly since the last call. */
bool pattern_set_gave_up(struct pattern_set *set);

#endif
