#include "workspace/secret_values.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    RANDOM_RUN_MIN = 12,
    KEY_LINE_MIN = 24,
};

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

static void find_url_password(const char *line, struct strv *found)
{
    const char *scheme_end = strstr(line, "://");
    const char *user = scheme_end ? scheme_end + strlen("://") : "";
    AUTO_FREE char *both = xstrndup(user, strcspn(user, "@/ \t"));
    const char *colon = strchr(both, ':');

    if (user[strlen(both)] == '@')
        add_if_random(colon ? colon + 1 : both, found);
}

/* Keys of one kind start alike, and end with padding or a comment, so a line between stands in. */
static void find_key_line(const struct strv *lines, size_t first, struct strv *found)
{
    size_t count = 0;

    while (first + count < lines->count && !strstr(lines->items[first + count], "-----"))
        count++;
    if (count > 0 && strlen(lines->items[first + count * 2 / 3]) >= KEY_LINE_MIN)
        strv_add(found, lines->items[first + count * 2 / 3]);
}

bool secret_values_find(const char *text, struct strv *values)
{
    AUTO_FREE char *unescaped = xstrdup(text);
    AUTO_STRV struct strv lines = {0};
    AUTO_STRV struct strv found = {0};

    /* As a key is written in JSON, or in a variable. */
    for (char *at = unescaped; (at = strchr(at, '\\')); at++) {
        if (at[1] == 'n')
            at[0] = at[1] = '\n';
    }
    strv_split(&lines, unescaped, "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];

        if (strstr(line, "-----BEGIN") && strstr(line, "PRIVATE KEY"))
            find_key_line(&lines, i + 1, &found);
        find_assigned(line, &found);
        find_url_password(line, &found);
    }
    STRV_FOREACH(value, &found) {
        if (values->count == SECRET_VALUES_MAX && !strv_contains(values, value))
            return false;
        strv_add_unique(values, value);
    }
    return true;
}
