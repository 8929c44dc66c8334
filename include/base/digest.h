/* Hashes and random names, as hexadecimal text. */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include <stddef.h>

struct digest {
    char hex[65];
};

struct digest digest_sha256(const void *bytes, size_t count);
/* `digits` unpredictable digits, 64 at most. */
struct digest digest_random(size_t digits);

#endif
