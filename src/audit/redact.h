/*
 * Takes secrets out of text: values that were registered, and tokens of well-known shapes. A shape
 * never spans white space or shell syntax, so dressing a command as a secret doesn't hide it.
 */
#ifndef AUDIT_REDACT_H
#define AUDIT_REDACT_H

#include "base/json.h"

#define REDACTED "[redacted]"

/* Start from {0}. */
struct redactor {
    struct strv secrets; /* longest first, as one may contain another */
    struct strv needles; /* their ends, in the encodings of base/decoy.h */
};

/* Ignores a value so short that ordinary text would be full of it. */
void redactor_add(struct redactor *redactor, const char *secret);
/* Whether a text has one of those values. Shapes do not count. */
bool redactor_knows(const struct redactor *redactor, const char *text);
void redactor_free(struct redactor *redactor);

/* The text without its secrets, for the caller to free; NULL if it has none. */
char *redact_text(const struct redactor *redactor, const char *text);
/*
 * Redacts an event in place. The names of its fields stay, as do the values that are words of the
 * format or the kernel's names for pipes: a password such as "session" must not make the log
 * unreadable.
 */
void redact_event(const struct redactor *redactor, cJSON *event);

#endif
