/* Comparing, quoting and escaping strings. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"

/* NULL equals only NULL. */
bool text_equal(const char *left, const char *right);
bool text_is_empty(const char *text); /* NULL or "" */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The text less the byte order mark that some editors put first. */
const char *text_without_mark(const char *text);
/* What follows `prefix`, or NULL if the text starts otherwise. */
const char *text_after(const char *text, const char *prefix);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
/* Whether `text` is among `words`, an array that ends with NULL. */
bool text_in(const char *text, const char *const *words);
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether a variable of this name is likely to hold a secret. */
bool text_names_a_secret(const char *name);

/* What follows the first `mark`, or NULL if none. *head, which the caller frees, precedes it. */
const char *text_cut(const char *text, char mark, char **head);
/* Cuts white space from both ends, in place; returns the new start. */
char *text_trim(char *text);
void text_lower(char *text);

/* The length of the well-formed UTF-8 character at `bytes`, or 0. `code` may be NULL. */
size_t text_utf8_decode(const char *bytes, size_t count, uint32_t *code);
bool text_is_utf8(const char *text);
/*
 * Appends text that is safe to show on one line: control characters, direction overrides and
 * invalid UTF-8 become \n, \x1b, \u202e and the like.
 */
void text_escape(struct buf *out, const char *text);
char *text_escaped(const char *text); /* the same, as a string for the caller to free */

/* Appends a word so that a POSIX shell reads it back unchanged. */
void text_shell_quote(struct buf *out, const char *word);
void text_shell_join(struct buf *out, const char *const *words);

/* For tables in memory: quick, and no defence against chosen collisions. Never 0. */
uint64_t text_hash(const char *text);
/* Writes 2 * count digits and a NUL. */
void text_hex(char *out, const void *bytes, size_t count);

/* The candidate that `word` is probably a misspelling of, or NULL. */
const char *text_closest(const char *word, const char *const *candidates);

#endif
