#include "workspace/secret_values.h"

#include <ctype.h>
#include <string.h>

#include "base/secret_text.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    RANDOM_RUN_MIN = 12,
    KEY_LINE_MIN = 24,
};

/* Narrower than the names that secret_text.h goes by, as a wrong guess here stops a session. */
static bool names_a_secret(const char *name)
{
    if (strcasestr(name, "PUBLI") || text_ends(name, "_ID") || text_ends(name, "_id"))
        return false;
    for (const char *const *word = WORDS("TOKEN", "SECRET", "KEY", "PASSWORD", "PASSWD", "PASS",
                                         "PWD", "AUTH", "CREDENTIALS");
         *word; word++) {
        for (const char *at = name; (at = strcasestr(at, *word)); at++) {
            if (!isalpha((unsigned char)at[strlen(*word)]))
                return true;
        }
    }
    return false;
}

/* Where the last long run of mixed letters and digits ends, or 0. The search samples that end. */
static size_t random_end(const char *value)
{
    size_t end = 0;

    for (size_t at = 0; value[at];) {
        const char *run = value + at;
        const size_t length = strspn(run, DIGITS LOWER UPPER);

        if (length >= RANDOM_RUN_MIN && strspn(run, DIGITS) < length &&
            strspn(run, LOWER) < length && strspn(run, UPPER) < length)
            end = at + length;
        at += length ? length : 1;
    }
    return end;
}

static void add_if_random(const char *value, struct strv *found)
{
    const size_t end = strchr("/.~$", *value) ? 0 : random_end(value);

    if (end > 0)
        strv_add_owned(found, xstrndup(value, end));
}

/* NAME=VALUE, "name": "value" and `password VALUE` alike. */
static void find_assigned(const char *line, struct strv *found)
{
    AUTO_STRV struct strv words = {0};

    strv_split(&words, line, " \t\"'=:,{}");
    for (size_t i = 1; i < words.count; i++) {
        if (names_a_secret(words.items[i - 1]))
            add_if_random(words.items[i], found);
    }
}

static void find_url_passwords(const char *text, struct strv *found)
{
    size_t length;

    while ((text = secret_text_url_password(text, true, &length))) {
        AUTO_FREE char *password = xstrndup(text, length);

        add_if_random(password, found);
    }
}

/* Keys of one kind start alike, and end with padding or a comment, so a line between stands in. */
static void find_key_lines(const char *text, struct strv *found)
{
    for (size_t length; (text = secret_text_private_key(text, &length)); text += length) {
        AUTO_FREE char *key = xstrndup(text, length);
        AUTO_STRV struct strv lines = {0};

        strv_split(&lines, key, " \t\r\n");
        size_t middle = lines.count * 2 / 3;
        while (middle > 0 && strlen(lines.items[middle]) < KEY_LINE_MIN)
            middle--;
        if (strlen(lines.items[middle]) >= KEY_LINE_MIN)
            strv_add(found, lines.items[middle]);
    }
}

bool secret_values_find(const char *text, struct strv *values)
{
    AUTO_FREE char *unescaped = xstrdup(text);
    AUTO_STRV struct strv lines = {0};
    AUTO_STRV struct strv found = {0};

    /* As a key is written in JSON, or in a variable. */
    for (char *at = unescaped; (at = strchr(at, '\\')); at++) {
        if (at[1] == 'n' || at[1] == 'r')
            at[0] = at[1] = '\n';
    }
    find_key_lines(unescaped, &found);
    find_url_passwords(unescaped, &found);
    strv_split(&lines, unescaped, "\r\n");
    STRV_FOREACH(line, &lines)
        find_assigned(line, &found);
    STRV_FOREACH(value, &found) {
        if (values->count == SECRET_VALUES_MAX && !strv_contains(values, value))
            return false;
        strv_add_unique(values, value);
    }
    return true;
}
