/* A list of strings that it owns, and wipes as it frees them. Start from {0}. */
#ifndef BASE_STRV_H
#define BASE_STRV_H

#include <stdbool.h>
#include <stddef.h>

#include "base/alloc.h"

#define AUTO_STRV __attribute__((cleanup(strv_free)))

struct strv {
    char **items; /* NULL, or ended by a NULL that `count` does not include */
    size_t count;
    size_t capacity;
};

/* Declares `name` as each string in turn. */
#define STRV_FOREACH(name, list)                                                                   \
    for (const char *name, *const *name##_at = strv_array(list); ((name) = *name##_at) != NULL;    \
         name##_at++)

void strv_add(struct strv *list, const char *text);
void strv_add_owned(struct strv *list, char *text);
void strv_add_unique(struct strv *list, const char *text);
/* Adds every string of an array that ends with NULL. */
void strv_add_all(struct strv *list, const char *const *texts);
void strv_printf(struct strv *list, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds the non-empty parts of `text` between any of the `separators`. */
void strv_split(struct strv *list, const char *text, const char *separators);

/* The strings as an array that ends with NULL; never NULL itself. */
const char *const *strv_array(const struct strv *list);
bool strv_contains(const struct strv *list, const char *text);
char *strv_join(const struct strv *list, const char *separator);
/* For people: "a, b, c and 7 more". */
char *strv_abridge(const struct strv *list, size_t most);

void strv_remove_at(struct strv *list, size_t index);
void strv_sort(struct strv *list);
/* As strv_contains, for a list that is sorted. */
bool strv_sorted_contains(const struct strv *list, const char *text);
void strv_free(struct strv *list);

#endif
