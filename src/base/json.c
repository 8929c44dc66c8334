#include "base/json.h"

#include <string.h>

/* Doubles hold every integer up to here exactly. */
#define INTEGER_MAX 9007199254740992.0

static void *allocate(size_t size)
{
    return xreallocarray(NULL, size, 1);
}

void json_init(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate, .free_fn = alloc_free});
}

const cJSON *json_first(const cJSON *parent)
{
    return parent ? parent->child : NULL;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    /* The first letter settles most comparisons, and a long log makes millions of them. */
    JSON_FOREACH(member, object) {
        if (member->string && *member->string == *key && strcmp(member->string, key) == 0)
            return member;
    }
    return NULL;
}

const char *json_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

const char *json_text_or(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = json_text(object, key);

    return text ? text : fallback;
}

int64_t json_integer(const cJSON *object, const char *key)
{
    const double value = cJSON_GetNumberValue(json_get(object, key));

    return value >= -INTEGER_MAX && value <= INTEGER_MAX ? (int64_t)value : 0;
}

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

void json_get_texts(const cJSON *array, struct strv *out)
{
    JSON_FOREACH(element, array) {
        if (cJSON_IsString(element))
            strv_add(out, element->valuestring);
    }
}

cJSON *json_set(cJSON *object, const char *key, cJSON *value)
{
    if (json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
    return value;
}

void json_set_text(cJSON *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, cJSON_CreateString(text));
}

void json_set_integer(cJSON *object, const char *key, int64_t value)
{
    json_set(object, key, cJSON_CreateNumber((double)value));
}

void json_set_flag(cJSON *object, const char *key, bool value)
{
    json_set(object, key, cJSON_CreateBool(value));
}

void json_set_texts(cJSON *object, const char *key, const char *const *texts)
{
    json_set(object, key, json_texts(texts));
}

cJSON *json_texts(const char *const *texts)
{
    cJSON *array = cJSON_CreateArray();

    for (; *texts; texts++)
        cJSON_AddItemToArray(array, cJSON_CreateString(*texts));
    return array;
}

char *json_print(const cJSON *value)
{
    char *text = cJSON_PrintUnformatted(value);

    if (!text)
        alloc_fail();
    return text;
}

void json_free_at(cJSON **slot)
{
    cJSON_Delete(*slot);
    *slot = NULL;
}
