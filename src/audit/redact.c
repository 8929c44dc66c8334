#include "audit/redact.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/decoy.h"
#include "base/secret_text.h"
#include "base/text.h"

#define ALNUM "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define TOKEN_BYTES ALNUM "_-"
#define BASE64_BYTES ALNUM "+/="
#define VALUE_BYTES ALNUM "_-+/=.!@#%^*~,:"

enum {
    SECRET_MIN = 6,
    OPTION_NAME_MAX = 64,
    TOKEN_MIN = 16,    /* no shape is shorter, even without its prefix */
    KEY_LINE_MIN = 40, /* every line of a private key but its last is longer */
};

/* The part of a text that is secret; empty if `length` is 0. */
struct span {
    const char *start;
    size_t length;
};

static struct span span_of(const char *start, const char *bytes, size_t length_min)
{
    const size_t length = strspn(start, bytes);

    return (struct span){start, length >= length_min ? length : 0};
}

static bool ends_with(const char *text, const char *end, const char *word)
{
    const size_t length = strlen(word);

    return (size_t)(end - text) >= length && strncasecmp(end - length, word, length) == 0;
}

static bool names_secret(const char *text, const char *end)
{
    static const char *const names[] = {"token",      "secret",     "password",  "passwd",
                                        "apikey",     "api_key",    "api-key",   "secret_key",
                                        "secret-key", "access_key", "access-key"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (ends_with(text, end, names[i]))
            return true;
    }
    return false;
}

/* A path says where a secret is, which the reader wants to know. */
static struct span value_at(const char *at)
{
    if (strchr("/.~-:", *at))
        return (struct span){0};
    return span_of(at, VALUE_BYTES, SECRET_MIN);
}

static struct span find_token(const char *at)
{
    const struct secret_shape *shape =
        strnlen(at, TOKEN_MIN) == TOKEN_MIN ? secret_text_shape_at(at) : NULL;

    return shape ? span_of(at + strlen(shape->prefix), shape->bytes, shape->length_min)
                 : (struct span){0};
}

/* The password in "user:password@host". */
static struct span find_url_password(const char *authority)
{
    const char *colon = authority + strspn(authority, TOKEN_BYTES ".%+");
    const size_t length = *colon == ':' ? strspn(colon + 1, TOKEN_BYTES ".%+=!*~,^") : 0;

    return (struct span){colon + 1, length > 0 && colon[1 + length] == '@' ? length : 0};
}

/* What follows the '=' or ':' at `at`, if the name before it says that it is secret. */
static struct span find_assigned(const char *text, const char *at)
{
    if (text_starts(at, "://"))
        return find_url_password(at + 3);
    const char *name_end = at > text && at[-1] == '"' ? at - 1 : at;
    const char *value = at + 1 + (*at == ':' && at[1] == ' ');

    value += *value == '"' || *value == '\'';
    if (ends_with(text, name_end, "authorization")) {
        const char *scheme_end = value + strspn(value, ALNUM);
        return value_at(*scheme_end == ' ' ? scheme_end + 1 : value);
    }
    if (!names_secret(text, name_end))
        return (struct span){0};
    return value_at(value);
}

static const char *skip_line_break(const char *at)
{
    return at + (text_starts(at, "\\n") ? 2 : strspn(at, "\r\n "));
}

/* The lines of base64 that follow a private key's heading. */
static struct span find_key_lines(const char *start)
{
    const char *end = start;
    const char *line = skip_line_break(start);
    size_t length;

    while ((length = strspn(line, BASE64_BYTES)) >= KEY_LINE_MIN) {
        end = line + length;
        line = skip_line_break(end);
    }
    if (end > start && length > 0 && text_starts(skip_line_break(line + length), "-----"))
        end = line + length;
    return (struct span){start, (size_t)(end - start)};
}

/* Not a bare line end, since the next line is a command of its own. */
static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t' || (at[0] == '\\' && at[1] == '\n'))
        at += *at == '\\' ? 2 : 1;
    return at;
}

/* What follows an option such as --password, -token or --hf_token, which starts at `at`. */
static struct span find_option_value(const char *at)
{
    const char *end = at;

    while (end - at < OPTION_NAME_MAX &&
           (isalnum((unsigned char)*end) || *end == '-' || *end == '_' || *end == '.'))
        end++;
    if (!isblank((unsigned char)*end) || !names_secret(at, end))
        return (struct span){0};
    const char *value = skip_blanks(end);
    return value_at(value + (*value == '"' || *value == '\''));
}

static struct span find_shape(const char *text, const char *at)
{
    if (*at == '-' && (at == text || isspace((unsigned char)at[-1])))
        return find_option_value(at);
    if (*at == '=' || *at == ':')
        return find_assigned(text, at);
    if (!isalpha((unsigned char)*at) || (at > text && isalnum((unsigned char)at[-1])))
        return (struct span){0};
    const char *key = *at == 'P' ? text_after(at, "PRIVATE KEY-----") : NULL;
    return key ? find_key_lines(key) : find_token(at);
}

static void replace_span(struct buf *out, const char **copied, struct span secret)
{
    buf_add(out, *copied, (size_t)(secret.start - *copied));
    buf_add_text(out, REDACTED);
    *copied = secret.start + secret.length;
}

static char *finish(struct buf *out, const char *rest)
{
    if (out->length == 0)
        return NULL;
    buf_add_text(out, rest);
    return buf_take(out);
}

static char *without_shapes(const char *text)
{
    struct buf out = {0};
    const char *copied = text;

    for (const char *at = text; *at;) {
        const struct span secret = find_shape(text, at);
        if (secret.length > 0) {
            replace_span(&out, &copied, secret);
            at = copied;
        } else {
            at++;
        }
    }
    return finish(&out, copied);
}

static char *without_value(const char *text, const char *secret)
{
    struct buf out = {0};

    for (const char *at; (at = strstr(text, secret));)
        replace_span(&out, &text, (struct span){at, strlen(secret)});
    return finish(&out, text);
}

/* Puts a cleaner text, if there is one, in the place of *slot. */
static void adopt(char **slot, char *cleaner)
{
    if (cleaner) {
        alloc_free(*slot);
        *slot = cleaner;
    }
}

char *redact_text(const struct redactor *redactor, const char *text)
{
    char *clean = NULL;

    if (strnlen(text, SECRET_MIN) < SECRET_MIN)
        return NULL;
    STRV_FOREACH(secret, &redactor->secrets)
        adopt(&clean, without_value(clean ? clean : text, secret));
    adopt(&clean, without_shapes(clean ? clean : text));
    adopt(&clean, decoy_blot_out(&redactor->needles, clean ? clean : text, REDACTED));
    return clean;
}

/* The text without its first word, if its key or the option before it names a secret; or NULL. */
static char *without_labelled(const struct redactor *redactor, const cJSON *item,
                              const cJSON *previous)
{
    const char *option = cJSON_GetStringValue(previous);
    const char *label = item->string ? item->string : option && *option == '-' ? option : NULL;

    if (!label || !names_secret(label, label + strlen(label)))
        return NULL;
    const size_t length = value_at(item->valuestring).length;
    const char *rest = item->valuestring + length;
    /* A secret that goes on into the rest would not be recognised there without its start. */
    AUTO_FREE char *cleaner = *rest ? redact_text(redactor, item->valuestring) : NULL;

    return length > 0 && !cleaner ? xasprintf(REDACTED "%s", rest) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON's parser bounds the depth */
static void redact_value(const struct redactor *redactor, cJSON *value)
{
    if (cJSON_IsString(value))
        adopt(&value->valuestring, redact_text(redactor, value->valuestring));
    for (cJSON *item = value->child, *previous = NULL; item; previous = item, item = item->next) {
        if (item->string && !(item->type & cJSON_StringIsConst))
            adopt(&item->string, redact_text(redactor, item->string));
        if (cJSON_IsString(item))
            adopt(&item->valuestring, without_labelled(redactor, item, previous));
        redact_value(redactor, item);
    }
}

void redact_event(const struct redactor *redactor, cJSON *event)
{
    for (cJSON *field = event->child; field; field = field->next) {
        if (!text_in(field->string,
                     WORDS("type", "level", "action", "verdict", "response", "stdin", "stdout")))
            redact_value(redactor, field);
    }
}

static int compare_longest_first(const void *left, const void *right)
{
    const size_t left_length = strlen(*(const char *const *)left);
    const size_t right_length = strlen(*(const char *const *)right);

    return (left_length < right_length) - (left_length > right_length);
}

void redactor_add(struct redactor *redactor, const char *secret)
{
    struct strv *secrets = &redactor->secrets;

    if (!secret || strlen(secret) < SECRET_MIN)
        return;
    strv_add_unique(secrets, secret);
    decoy_add_needles(&redactor->needles, secret);
    qsort(secrets->items, secrets->count, sizeof *secrets->items, compare_longest_first);
}

bool redactor_knows(const struct redactor *redactor, const char *text)
{
    STRV_FOREACH(secret, &redactor->secrets) {
        if (strstr(text, secret))
            return true;
    }
    return redactor->needles.count > 0 && decoy_is_in(&redactor->needles, text, strlen(text));
}

void redactor_free(struct redactor *redactor)
{
    strv_free(&redactor->secrets);
    strv_free(&redactor->needles);
}
