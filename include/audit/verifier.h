/* Decides, line by line, whether a log is what the journal wrote. Pure. */
#ifndef AUDIT_VERIFIER_H
#define AUDIT_VERIFIER_H

#include "audit/log_line.h"

enum integrity {
    INTEGRITY_INTACT,
    INTEGRITY_LIVE,
    INTEGRITY_UNSEALED,
    INTEGRITY_EDITED, /* from here on, tampering */
    INTEGRITY_REORDERED,
    INTEGRITY_CUT,
};

/* Start from {0}. */
struct verifier {
    struct digest chain;
    int64_t lines;
    int64_t good; /* the events before the first fault */
    bool sealed;
    enum integrity fault;
};

/* What is known besides the lines. */
struct verifier_context {
    bool live;
    bool torn;        /* bytes follow the last newline */
    const char *seal; /* the seal file's text, or NULL */
    const char *hash; /* the final hash, from a copy kept elsewhere, or NULL */
};

/* `event` is NULL for a line that could not be read. */
void verifier_add(struct verifier *verifier, const char *line, size_t length, const cJSON *event);
/* Appends a sentence that starts with the finding's name and names the first bad event. */
enum integrity verifier_conclude(const struct verifier *verifier,
                                 const struct verifier_context *context, struct buf *sentence);
bool integrity_is_tampering(enum integrity integrity);

#endif
