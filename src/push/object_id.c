#include "push/object_id.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/text.h"

bool object_id_parse(const char *text, size_t size, char end, struct digest *id)
{
    const size_t digits = strspn(text, "0123456789abcdef");

    if (digits != 2 * size || digits >= sizeof id->hex || text[digits] != end)
        return false;
    memcpy(id->hex, text, digits);
    id->hex[digits] = '\0';
    return true;
}

bool object_id_is_valid(const char *text)
{
    struct digest id;

    return object_id_parse(text, OBJECT_ID_SHA1_SIZE, '\0', &id) ||
           object_id_parse(text, OBJECT_ID_SHA256_SIZE, '\0', &id);
}

bool object_id_is_zero(const char *text)
{
    return text[strspn(text, "0")] == '\0';
}

struct digest object_id_of(const void *bytes, size_t count, size_t size)
{
    const EVP_MD *algorithm = size == OBJECT_ID_SHA1_SIZE ? EVP_sha1() : EVP_sha256();
    unsigned char hash[EVP_MAX_MD_SIZE];
    struct digest id = {""};

    if (EVP_Digest(bytes, count, hash, NULL, algorithm, NULL))
        text_hex(id.hex, hash, size);
    return id;
}
