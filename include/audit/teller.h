/* Passes a timeline's entries on to whoever shows them, and folds exact repeats. */
#ifndef AUDIT_TELLER_H
#define AUDIT_TELLER_H

#include "base/buf.h"
#include "base/record.h"
#include "base/units.h"

enum entry_kind {
    ENTRY_COMMAND,  /* what the agent or the user ran */
    ENTRY_PROGRAM,  /* what a command started */
    ENTRY_FOLDED,   /* a count of the rest */
    ENTRY_REPORTED, /* what a hook said */
    ENTRY_EVENT,
    ENTRY_ALERT,
};

/* Owns its text, which is not escaped yet. */
struct entry {
    enum entry_kind kind;
    enum level level;
    int64_t seq;
    struct short_text time;
    struct buf text;
};

void entry_copy(struct entry *entry, const struct entry *from);

typedef void entry_sink(void *context, const struct entry *entry);

/* Start from the first two fields. */
struct teller {
    entry_sink *sink;
    void *context;
    struct entry last;
    int64_t repeats;
};

void teller_add(struct teller *teller, const struct entry *entry);
/* Says how often the last entry was repeated, if it was. */
void teller_flush(struct teller *teller);
void teller_free(struct teller *teller);

#endif
