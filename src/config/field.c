#include "config/field.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/secret_text.h"
#include "base/text.h"
#include "base/units.h"
#include "config/clean.h"
#include "config/credentials.h"

enum {
    CPUS_MAX = 65536
};

_Static_assert(sizeof(enum profile) == sizeof(unsigned), "a choice is stored as an unsigned");

static void *field(const struct setting *setting, void *record)
{
    return (char *)record + setting->offset;
}

static const void *const_field(const struct setting *setting, const void *record)
{
    return (const char *)record + setting->offset;
}

static int apply_switch(bool *value, const char *text, struct error *error)
{
    if (!text_in(text, WORDS("true", "false")))
        return error_set(error, "expected true or false");
    *value = text_equal(text, "true");
    return 0;
}

static int apply_choice(const struct setting *setting, unsigned *value, const char *text,
                        struct error *error)
{
    AUTO_STRV struct strv choices = {0};
    AUTO_FREE char *word = xstrdup(text);

    for (unsigned i = 0; setting->choices[i]; i++) {
        if (strcasecmp(setting->choices[i], text_trim(word)) == 0) {
            *value = i;
            return 0;
        }
    }
    strv_add_all(&choices, setting->choices);
    AUTO_FREE char *listed = strv_join(&choices, ", ");
    return error_set(error, "\"%s\" is not one of %s", text, listed);
}

static int apply_integer(const struct setting *setting, int64_t *value, const char *text,
                         struct error *error)
{
    int64_t read;

    if (setting->kind == KIND_SIZE) {
        if (!units_parse_size(text, &read))
            return error_set(error, "\"%s\" is not a size, such as 8g or 512m", text);
        if (read < setting->minimum)
            return error_set(error, "%s is below the least that works, %s; is a unit missing?",
                             units_size(read).text, units_size(setting->minimum).text);
    } else if (setting->kind == KIND_AMOUNT) {
        if (!units_parse_amount(text, &read) || read < setting->minimum)
            return error_set(
                error, "\"%s\" is not a count above 0, such as 500k, 1.5m or 2,000,000", text);
    } else if (setting->kind == KIND_DURATION) {
        if (!units_parse_duration(text, &read) || read < setting->minimum || read > INT32_MAX)
            return error_set(error, "\"%s\" is not a duration, such as 90s, 30m or 8h", text);
    } else if (!units_parse_count(text, INT32_MAX, &read) || read < setting->minimum) {
        return error_set(error, "\"%s\" is not a whole number from %" PRId64 " to %d", text,
                         setting->minimum, INT32_MAX);
    }
    *value = read;
    return 0;
}

static int apply_number(double *value, const char *text, struct error *error)
{
    char *end;
    const double read = strtod(text, &end);

    if (*end || !isfinite(read) || read < 0.01 || read > CPUS_MAX)
        return error_set(error, "\"%s\" is not a number from 0.01 to %d, such as 2 or 1.5", text,
                         CPUS_MAX);
    *value = read;
    return 0;
}

static int apply_string(const struct setting *setting, void *value, const char *text,
                        const char *base_folder, struct error *error)
{
    AUTO_FREE char *clean =
        setting->clean ? setting->clean(text, base_folder, error) : xstrdup(text);

    if (!clean)
        return -1;
    if (setting->kind == KIND_TEXT)
        alloc_replace(value, clean);
    else
        strv_add(value, clean);
    return 0;
}

/* One value, or one item of a list. */
static int apply_scalar(const struct setting *setting, void *record, const char *text,
                        const char *base_folder, struct error *error)
{
    void *value = field(setting, record);

    switch (setting->kind) {
    case KIND_SWITCH:
        return apply_switch(value, text, error);
    case KIND_CHOICE:
        return apply_choice(setting, value, text, error);
    case KIND_COUNT:
    case KIND_AMOUNT:
    case KIND_SIZE:
    case KIND_DURATION:
        return apply_integer(setting, value, text, error);
    case KIND_NUMBER:
        return apply_number(value, text, error);
    default:
        return apply_string(setting, value, text, base_folder, error);
    }
}

int field_apply_text(const struct setting *setting, void *record, const char *text,
                     struct error *error)
{
    return apply_scalar(setting, record, text, NULL, error);
}

/* A scalar as a flag would give it, or NULL where the setting takes no such type. */
static char *scalar_text(const struct setting *setting, const cJSON *value)
{
    const bool numeric = (setting->kind >= KIND_COUNT && setting->kind <= KIND_NUMBER) ||
                         setting->clean == clean_port || setting->clean == clean_publish ||
                         setting->clean == clean_gpus;

    if (setting->kind == KIND_SWITCH)
        return cJSON_IsBool(value) ? json_print(value) : NULL;
    if (cJSON_IsNumber(value))
        return numeric ? xasprintf("%.16g", value->valuedouble) : NULL;
    return cJSON_IsString(value) ? xstrdup(value->valuestring) : NULL;
}

static int apply_one(const struct setting *setting, void *record, const cJSON *value,
                     const char *base_folder, struct error *error)
{
    AUTO_FREE char *text = scalar_text(setting, value);

    if (text)
        return apply_scalar(setting, record, text, base_folder, error);
    return error_set(error, "expected %s",
                     setting->kind == KIND_SWITCH     ? "true or false, without quotes"
                     : setting->kind == KIND_AMOUNT   ? "a count, such as \"2m\""
                     : setting->kind == KIND_SIZE     ? "a size, such as \"8g\""
                     : setting->kind == KIND_DURATION ? "a duration, such as \"30m\""
                     : setting->kind == KIND_COUNT || setting->kind == KIND_NUMBER
                         ? "a number"
                         : "text in quotes");
}

/* "NAME": null passes the host's value on. */
static int apply_variable(const struct setting *setting, void *record, const cJSON *member,
                          struct error *error)
{
    if (cJSON_IsArray(member) || cJSON_IsObject(member) || strchr(member->string, '='))
        return error_set(error, "expected \"NAME\": \"value\"");
    AUTO_FREE char *value =
        cJSON_IsString(member) ? xstrdup(member->valuestring) : json_print(member);
    AUTO_FREE char *text =
        cJSON_IsNull(member) ? xstrdup(member->string) : xasprintf("%s=%s", member->string, value);
    return apply_scalar(setting, record, text, NULL, error);
}

static int apply_list(const struct setting *setting, void *record, const cJSON *value,
                      const char *base_folder, const cJSON **fault, struct error *error)
{
    const bool variables = setting->kind == KIND_ENV && cJSON_IsObject(value);

    if (!variables && !cJSON_IsArray(value))
        return error_set(error, "expected a list in [brackets]");
    JSON_FOREACH(item, value) {
        *fault = item;
        if ((variables ? apply_variable(setting, record, item, error)
                       : apply_one(setting, record, item, base_folder, error)) < 0)
            return -1;
    }
    return 0;
}

static int apply_tree(const struct setting *setting, cJSON **tree, const cJSON *value,
                      struct error *error)
{
    const bool array = setting->kind == KIND_ARRAY;

    if (array ? !cJSON_IsArray(value) : !cJSON_IsObject(value))
        return error_set(error, "expected %s", array ? "a list in [brackets]" : "an object");
    if (!*tree)
        *tree = array ? cJSON_CreateArray() : cJSON_CreateObject();
    JSON_FOREACH(item, value) {
        if (array)
            cJSON_AddItemToArray(*tree, cJSON_Duplicate(item, true));
        else
            json_set(*tree, item->string, cJSON_Duplicate(item, true));
    }
    return 0;
}

int field_apply(const struct setting *setting, void *record, const cJSON *value,
                const char *base_folder, const cJSON **fault, struct error *error)
{
    *fault = value;
    switch (setting->kind) {
    case KIND_LIST:
    case KIND_ENV:
        return apply_list(setting, record, value, base_folder, fault, error);
    case KIND_COMMAND:
        return command_words_read(field(setting, record), value, error);
    case KIND_SOURCE:
        return secret_source_read(field(setting, record), value, base_folder, fault, error);
    case KIND_CREDENTIALS:
        return credentials_read(field(setting, record), value, base_folder, fault, error);
    case KIND_ARRAY:
    case KIND_OBJECT:
        return apply_tree(setting, field(setting, record), value, error);
    default:
        return apply_one(setting, record, value, base_folder, error);
    }
}

void field_clear(const struct setting *setting, void *record)
{
    void *value = field(setting, record);

    if (setting->kind == KIND_TEXT)
        alloc_replace(value, NULL);
    else if (setting->kind >= KIND_LIST && setting->kind <= KIND_COMMAND)
        strv_free(value);
    else if (setting->kind == KIND_SOURCE)
        secret_source_clear(value);
    else if (setting->kind == KIND_CREDENTIALS)
        credentials_clear(value);
    else if (setting->kind == KIND_ARRAY || setting->kind == KIND_OBJECT)
        json_free_at(value);
}

double field_magnitude(const struct setting *setting, const void *record)
{
    const void *value = const_field(setting, record);

    switch (setting->kind) {
    case KIND_SWITCH:
        return *(const bool *)value;
    case KIND_CHOICE:
        return *(const unsigned *)value;
    case KIND_NUMBER:
        return *(const double *)value;
    default:
        return (double)*(const int64_t *)value;
    }
}

/* In the largest unit that is exact, so that it reads back the same. */
static cJSON *show_size(int64_t bytes)
{
    const char *unit = "bkmgt";

    for (; unit[1] && bytes % KIB == 0; unit++)
        bytes /= KIB;
    AUTO_FREE char *text = xasprintf("%" PRId64 "%c", bytes, *unit);
    return cJSON_CreateString(text);
}

static cJSON *show_text(const struct setting *setting, const char *text)
{
    return text ? cJSON_CreateString(setting->secret ? "(hidden)" : text) : cJSON_CreateNull();
}

cJSON *field_show(const struct setting *setting, const void *record)
{
    const void *value = const_field(setting, record);

    switch (setting->kind) {
    case KIND_SWITCH:
        return cJSON_CreateBool(*(const bool *)value);
    case KIND_CHOICE:
        return cJSON_CreateString(setting->choices[*(const unsigned *)value]);
    case KIND_TEXT:
        return show_text(setting, *(const char *const *)value);
    case KIND_LIST:
    case KIND_ENV:
    case KIND_COMMAND:
        return json_texts(strv_array(value));
    case KIND_SOURCE:
        return secret_source_show(value);
    case KIND_CREDENTIALS:
        return credentials_show(value);
    case KIND_ARRAY:
    case KIND_OBJECT:
        return *(cJSON *const *)value ? cJSON_Duplicate(*(cJSON *const *)value, true)
                                      : cJSON_CreateNull();
    default:
        if (field_magnitude(setting, record) <= 0)
            return cJSON_CreateNull();
        return setting->kind == KIND_SIZE ? show_size(*(const int64_t *)value)
                                          : cJSON_CreateNumber(field_magnitude(setting, record));
    }
}

void field_hide_secrets(cJSON *variables)
{
    for (cJSON *item = variables->child; item; item = item->next) {
        AUTO_FREE char *name = NULL;
        const char *value = text_cut(item->valuestring, '=', &name);
        AUTO_FREE char *hidden = xasprintf("%s=(hidden)", name);

        if (value && (text_names_a_secret(name) || secret_text_is_value(name, value)))
            cJSON_SetValuestring(item, hidden);
    }
}
