/* The names of git objects, kept as lower-case hexadecimal text. */
#ifndef PUSH_OBJECT_ID_H
#define PUSH_OBJECT_ID_H

#include <stdbool.h>

#include "base/digest.h"

enum {
    OBJECT_ID_SHA1_SIZE = 20,
    OBJECT_ID_SHA256_SIZE = 32,
    OBJECT_ID_SHOWN_DIGITS = 10,
};

/* Reads an id of `size` bytes, which `end` must follow, from the start of a string. */
bool object_id_parse(const char *text, size_t size, char end, struct digest *id);
/* Of either size. */
bool object_id_is_valid(const char *text);
bool object_id_is_zero(const char *text);
/* The id of a whole object, header included; empty if the hash is not available. */
struct digest object_id_of(const void *bytes, size_t count, size_t size);

#endif
