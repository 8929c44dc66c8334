#include "base/json.h"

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
    /* Keys are too short for a call of strcmp() to pay, and a long log compares millions. */
    JSON_FOREACH(member, object) {
        for (size_t i = 0; member->string && member->string[i] == key[i]; i++) {
            if (!key[i])
                return member;
        }
    }
    return NULL;
}

const char *json_text(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);

    return member && member->type & cJSON_String ? member->valuestring : NULL;
}

const char *json_text_or(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = json_text(object, key);

    return text ? text : fallback;
}

int64_t json_integer(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);
    const double value = member && member->type & cJSON_Number ? member->valuedouble : 0;

    return value >= -INTEGER_MAX && value <= INTEGER_MAX ? (int64_t)value : 0;
}

bool json_flag(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);

    return member && member->type & cJSON_True;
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
