/*
 * What a history's journal comes to: for each key, the changes that crossed and the hold. It is a
 * function of the journal's bytes alone, so every process that reads them agrees. No I/O.
 */
#ifndef WORKSPACE_HISTORY_LEDGER_H
#define WORKSPACE_HISTORY_LEDGER_H

#include "workspace/history/history.h"

#define LEDGER_FORMAT 1

struct ledger_entry {
    struct change_key key;  /* owns the texts, which its changes borrow */
    struct change *crossed; /* oldest first */
    size_t count;
    struct change *held;
    /* What it takes to cancel the last change. */
    bool can_cancel;
    struct version *superseded; /* the `after` that it replaced, if it was joined */
};

/* Start from {0}. */
struct ledger {
    cJSON *head;
    void *entries; /* a tsearch tree */
    struct ledger_entry *latest;
    bool passed_on;
    bool delivered;
};

/* A line for the journal, to be filled in and printed. `key` may be NULL. */
cJSON *ledger_record(const char *operation, const struct change_key *key);
cJSON *ledger_change_record(const struct change *change);

/* Takes in the whole lines among these bytes, and returns their length. Skips what is damaged. */
size_t ledger_read(struct ledger *ledger, const char *bytes, size_t count);
void ledger_free(struct ledger *ledger);

struct ledger_entry *ledger_find(const struct ledger *ledger, const struct change_key *key);
void ledger_each(const struct ledger *ledger,
                 void (*visit)(void *context, const struct ledger_entry *entry), void *context);

/* Of two `struct change_key`, as tsearch() and qsort() want it. */
int change_key_compare(const void *left_key, const void *right_key);
const char *change_kind_name(enum change_kind kind);
/* Whether two versions look the same from outside. The sandbox can make two files do that. */
bool version_alike(const struct version *left, const struct version *right);

#endif
