/* Remembers, in bounded memory, which strings were seen, and keeps none of them. */
#ifndef GATEWAY_POLICY_FINGERPRINT_H
#define GATEWAY_POLICY_FINGERPRINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/digest.h"

/* A set holds at least the latest so many, and at most twice as many. */
#define FINGERPRINTS_KEPT ((size_t)1 << 17)

struct fingerprint_table {
    uint64_t *slots; /* 0 where empty */
    size_t size;     /* a power of two */
    size_t count;
};

/* Start from {0}. */
struct fingerprint_set {
    struct fingerprint_table newer;
    struct fingerprint_table older;
};

/* Never 0. Without the key, nobody can make up two strings that share one. */
uint64_t fingerprint_of(const struct digest *key, const void *bytes, size_t count);

bool fingerprint_set_has(const struct fingerprint_set *set, uint64_t fingerprint);
void fingerprint_set_add(struct fingerprint_set *set, uint64_t fingerprint);
void fingerprint_set_free(struct fingerprint_set *set);

#endif
