/* Credential files with a fake secret, which has no use but to be stolen. */
#ifndef MONITOR_DECOY_H
#define MONITOR_DECOY_H

#include "base/json.h"

#define DECOY_SECRET_DIGITS 36

struct decoy_file {
    const char *name; /* in the home */
    const char *before;
    const char *after; /* the secret stands between these */
};

/* Ends with {0}. */
extern const struct decoy_file decoy_files[];

/* Adds what to look for: the secret itself, and the secret as base64 and hex would print it. */
void decoy_traces(const char *secret, struct strv *traces);
/* Whether a string, or a string in a list, holds one of them. */
bool decoy_found(const struct strv *traces, const cJSON *value);

#endif
