#include "base/digest.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

/* The one-shot SHA256() loads OpenSSL's providers, and looks the algorithm up on every call. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/text.h"

struct digest digest_sha256(const void *bytes, size_t count)
{
    uint8_t hash[SHA256_DIGEST_LENGTH] = {0};
    struct digest result = {0};
    SHA256_CTX context;

    SHA256_Init(&context);
    SHA256_Update(&context, bytes, count);
    SHA256_Final(hash, &context);
    text_hex(result.hex, hash, sizeof hash);
    return result;
}

struct digest digest_random(size_t digits)
{
    uint8_t bytes[32];
    struct digest result = {0};

    /* No kernel that can run a sandbox lacks it, and nothing weaker would do. */
    if (getentropy(bytes, sizeof bytes) < 0)
        abort();
    text_hex(result.hex, bytes, sizeof bytes);
    if (digits < sizeof result.hex)
        result.hex[digits] = '\0';
    return result;
}
