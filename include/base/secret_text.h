/*
 * Tells secrets from the rest in what the user wrote: settings, commands, scripts and notes. It
 * goes by names and by what looks random, so a password that is a word, in a file, is missed. Pure.
 */
#ifndef BASE_SECRET_TEXT_H
#define BASE_SECRET_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* A kind of token that its issuer marks with a prefix. */
struct secret_shape {
    const char *prefix;
    const char *bytes; /* of what follows that */
    size_t length_min;
};

/* The kind whose prefix the text starts with, or NULL. */
const struct secret_shape *secret_text_shape_at(const char *text);

/*
 * These two return the first such part of a text, and its length; or NULL. With `or_user`, a user
 * who has no password counts as one, since a token is often given so. A key is what follows its
 * heading, with the ends of its lines.
 */
const char *secret_text_url_password(const char *text, bool or_user, size_t *length);
const char *secret_text_private_key(const char *text, size_t *length);

/* Puts asterisks over private keys, and over random words after "token" and the like. */
bool secret_text_mask(char *text);
/* Whether that would change anything. */
bool secret_text_is_in(const char *text);
/* For a variable, a header or a setting. Stricter: a telling name or a random word is enough. */
bool secret_text_is_value(const char *name, const char *value);
/* For a command line: also `--password WORD`, `TOKEN=WORD`, curl's `-u` and `-H`, and a random
 * word. */
bool secret_text_is_in_command(const char *command);

#endif
