#include "gateway/policy/fingerprint.h"

#include <stdlib.h>
#include <string.h>

/* EVP would look the algorithm up and allocate for each of a reply's many short strings. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/alloc.h"

enum {
    KEY_DIGITS = 24, /* leaves room for a word in the hash's first block */
    FIRST_SIZE = 256,
};

uint64_t fingerprint_of(const struct digest *key, const void *bytes, size_t count)
{
    uint8_t hash[SHA256_DIGEST_LENGTH] = {0};
    uint64_t fingerprint;
    SHA256_CTX context;

    SHA256_Init(&context);
    SHA256_Update(&context, key->hex, KEY_DIGITS);
    SHA256_Update(&context, bytes, count);
    SHA256_Final(hash, &context);
    memcpy(&fingerprint, hash, sizeof fingerprint);
    return fingerprint ? fingerprint : 1;
}

/* Where it is, or would go. A table is never more than half full. */
static size_t place_of(const struct fingerprint_table *table, uint64_t fingerprint)
{
    size_t place = fingerprint & (table->size - 1);

    while (table->slots[place] && table->slots[place] != fingerprint)
        place = (place + 1) & (table->size - 1);
    return place;
}

static bool table_has(const struct fingerprint_table *table, uint64_t fingerprint)
{
    return table->slots && table->slots[place_of(table, fingerprint)];
}

static void table_grow(struct fingerprint_table *table)
{
    const struct fingerprint_table old = *table;

    table->size = old.slots ? 2 * old.size : FIRST_SIZE;
    table->slots = xcalloc(table->size, sizeof *table->slots);
    for (size_t i = 0; old.slots && i < old.size; i++) {
        if (old.slots[i])
            table->slots[place_of(table, old.slots[i])] = old.slots[i];
    }
    free(old.slots);
}

bool fingerprint_set_has(const struct fingerprint_set *set, uint64_t fingerprint)
{
    return table_has(&set->newer, fingerprint) || table_has(&set->older, fingerprint);
}

void fingerprint_set_add(struct fingerprint_set *set, uint64_t fingerprint)
{
    struct fingerprint_table *table = &set->newer;

    if (table_has(table, fingerprint))
        return;
    if (table->count == FINGERPRINTS_KEPT) {
        free(set->older.slots);
        set->older = *table;
        *table = (struct fingerprint_table){0};
    }
    if (!table->slots || 2 * table->count == table->size)
        table_grow(table);
    table->slots[place_of(table, fingerprint)] = fingerprint;
    table->count++;
}

void fingerprint_set_free(struct fingerprint_set *set)
{
    free(set->newer.slots);
    free(set->older.slots);
    *set = (struct fingerprint_set){0};
}
