/* Short forms over cJSON. Getters accept NULL and wrong types, so lookups can be chained. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"

#define AUTO_JSON __attribute__((cleanup(json_free_at)))

/* Declares `name` as each element or member in turn. */
#define JSON_FOREACH(name, parent)                                                                 \
    for (const cJSON *name = json_first(parent); (name) != NULL; (name) = (name)->next)

/* Makes cJSON's allocations behave as ours: building never fails, and freeing wipes. */
void json_init(void);

const cJSON *json_first(const cJSON *parent);
const cJSON *json_get(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key); /* or NULL */
const char *json_text_or(const cJSON *object, const char *key, const char *fallback);
int64_t json_integer(const cJSON *object, const char *key); /* or 0 */
bool json_flag(const cJSON *object, const char *key);       /* or false */
void json_get_texts(const cJSON *array, struct strv *out);  /* appends its strings */

/* Setters replace a member of that name. A NULL text sets nothing. */
cJSON *json_set(cJSON *object, const char *key, cJSON *value); /* takes and returns the value */
void json_set_text(cJSON *object, const char *key, const char *text);
void json_set_integer(cJSON *object, const char *key, int64_t value);
void json_set_flag(cJSON *object, const char *key, bool value);
void json_set_texts(cJSON *object, const char *key, const char *const *texts);
cJSON *json_texts(const char *const *texts);

/* Compact text, for the caller to free. */
char *json_print(const cJSON *value);
void json_free_at(cJSON **slot);

#endif
