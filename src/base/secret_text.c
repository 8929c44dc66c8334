#include "base/secret_text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/strv.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALNUM DIGITS UPPER "abcdefghijklmnopqrstuvwxyz"
#define TOKEN_BYTES ALNUM "_-"
#define WORD_BYTES TOKEN_BYTES "+"
#define KEY_HEADING "PRIVATE KEY"

enum {
    RANDOM_MIN = 16,
    CUE_DISTANCE = 48,
    AWS_KEY_ID_LENGTH = 20,
    KEY_LINE_MIN = 40,
    COMMIT_NAME_LENGTH = 40,
};

static const struct secret_shape shapes[] = {
    {"sk-ant-", TOKEN_BYTES, 16},
    {"sk-", TOKEN_BYTES, 32},
    {"sk_live_", ALNUM, 16},
    {"rk_live_", ALNUM, 16},
    {"ghp_", ALNUM, 20},
    {"gho_", ALNUM, 20},
    {"ghu_", ALNUM, 20},
    {"ghs_", TOKEN_BYTES, 20},
    {"ghr_", ALNUM, 20},
    {"github_pat_", TOKEN_BYTES, 20},
    {"glpat-", TOKEN_BYTES, 20},
    {"hf_", ALNUM, 30},
    {"npm_", ALNUM, 30},
    {"pypi-", TOKEN_BYTES, 50},
    {"xoxb-", TOKEN_BYTES, 20},
    {"xoxp-", TOKEN_BYTES, 20},
    {"xapp-", TOKEN_BYTES, 20},
    {"AKIA", ALNUM, 16},
    {"ASIA", ALNUM, 16},
    {"AIza", TOKEN_BYTES, 35},
    {"ya29.", TOKEN_BYTES, 20},
    {"eyJ", TOKEN_BYTES ".", 60},
    {"Bearer ", TOKEN_BYTES "+/=.", 16},
    {"bearer ", TOKEN_BYTES "+/=.", 16},
};

const struct secret_shape *secret_text_shape_at(const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        const char *prefix = shapes[i].prefix;

        if (text[0] == prefix[0] && text[1] == prefix[1] && text_starts(text, prefix))
            return &shapes[i];
    }
    return NULL;
}

static int kind_of(char byte)
{
    return isdigit((unsigned char)byte) ? 'd' : isupper((unsigned char)byte) ? 'U' : 'l';
}

/*
 * Random text changes between digits, capitals and small letters at almost every second step. A
 * name such as base64EncodedValue does so once a word, if the step down from a capital is free.
 */
static bool is_random(const char *word, size_t length)
{
    size_t count = 0, changes = 0;
    bool has_digit = false;
    int last = 0;

    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)word[i]))
            continue;
        const int kind = kind_of(word[i]);
        changes += last && kind != last && !(last == 'U' && kind == 'l');
        has_digit |= kind == 'd';
        last = kind;
        count++;
    }
    return count >= RANDOM_MIN && changes * (has_digit ? 4 : 3) >= count;
}

static bool follows_a_cue(const char *text, const char *word)
{
    const char *at = word;

    while (at > text && word - at < CUE_DISTANCE && at[-1] != '\n')
        at--;
    for (; at < word; at++) {
        for (const char *const *cue =
                 WORDS("token", "secret", "key", "password", "passwd", "bearer", "auth",
                       "authorization", "credentials", "webhook", "webhooks", "hooks.slack");
             *cue; cue++) {
            const size_t length = strlen(*cue);
            if (strncasecmp(at, *cue, length) == 0 && !islower((unsigned char)at[length]))
                return true;
        }
    }
    return false;
}

/* A bot of Telegram's has its number, a colon and this. */
static bool is_bots_key(const char *text, const char *word)
{
    return word - text > 2 && word[-1] == ':' && isdigit((unsigned char)word[-2]) &&
           text_starts(word, "AA");
}

/* A JSON web token, and not just any JSON in base64. */
static size_t web_token_length(const char *word)
{
    const size_t length = text_starts(word, "eyJ") ? strspn(word, TOKEN_BYTES ".") : 0;

    return memmem(word, length, ".eyJ", strlen(".eyJ")) ? length : 0;
}

/* How much is secret from the start of this word, which has `length` bytes; or 0. */
static size_t token_length(const char *text, const char *word, size_t length)
{
    /* Google's has a dot in its prefix. */
    length += text_starts(word, "ya29.") ? 1 + strspn(word + length + 1, WORD_BYTES) : 0;
    if (length == AWS_KEY_ID_LENGTH && (text_starts(word, "AKIA") || text_starts(word, "ASIA")))
        return strspn(word, DIGITS UPPER) == length ? length : 0;
    if (length < RANDOM_MIN)
        return 0;
    if (web_token_length(word))
        return web_token_length(word);
    const bool is_marked = (secret_text_shape_at(word) && !text_starts(word, "eyJ")) ||
                           text_starts(word, "xox") || is_bots_key(text, word);
    /* In base64 a slash is a letter. */
    return is_random(word, length) && (is_marked || follows_a_cue(text, word))
               ? length + strspn(word + length, WORD_BYTES "/")
               : 0;
}

const char *secret_text_url_password(const char *text, bool or_user, size_t *length)
{
    for (const char *user = text; (user = strstr(user, "://"));) {
        user += strlen("://");
        const size_t both = strcspn(user, "@/ \t\r\n\"'");
        const char *colon = memchr(user, ':', both);
        const char *start = colon ? colon + 1 : user;

        *length = (size_t)(user + both - start);
        if (user[both] == '@' && *length > 0 && (colon || or_user) && !strchr("${<", *start))
            return start;
    }
    return NULL;
}

/* A manual's example is "user:password@", and has no digit. */
static bool mask_url_passwords(char *text)
{
    bool found = false;
    size_t length;

    for (const char *at = text; (at = secret_text_url_password(at, false, &length));) {
        AUTO_FREE char *password = xstrndup(at, length);

        if (strpbrk(password, DIGITS)) {
            memset(text + (at - text), '*', length);
            found = true;
        }
    }
    return found;
}

/* What follows "PRIVATE KEY" in a heading, and OpenPGP's lines such as "Version: 2"; or 0. */
static size_t heading_length(const char *rest)
{
    const char *at =
        text_after(rest + (text_starts(rest, " BLOCK") ? strlen(" BLOCK") : 0), "-----");

    while (at && strspn(at, "\r\n") > 0) {
        const char *line = at + strspn(at, "\r\n");

        if (!text_starts(line + strspn(line, TOKEN_BYTES), ": "))
            break;
        at = line + strcspn(line, "\r\n");
    }
    return at ? (size_t)(at - rest) : 0;
}

const char *secret_text_private_key(const char *text, size_t *length)
{
    for (const char *at = text; (at = strstr(at, KEY_HEADING));) {
        const size_t heading = heading_length(at += strlen(KEY_HEADING));

        at += heading;
        if (heading && strspn(at + strspn(at, "\\nr\r\n\t "), ALNUM "+/") >= KEY_LINE_MIN) {
            *length = strspn(at, ALNUM "+/=\\\r\n\t ");
            return at;
        }
    }
    return NULL;
}

static bool mask_private_keys(char *text)
{
    bool found = false;
    size_t length;

    for (const char *key = text; (key = secret_text_private_key(key, &length)); key += length) {
        for (char *at = text + (key - text); at < key + length; at++) {
            if (!isspace((unsigned char)*at))
                *at = '*';
        }
        found = true;
    }
    return found;
}

bool secret_text_mask(char *text)
{
    bool found = mask_private_keys(text);

    found |= mask_url_passwords(text);
    for (char *at = text; *at;) {
        const size_t length = strspn(at, WORD_BYTES), secret = token_length(text, at, length);

        memset(at, '*', secret);
        found |= secret > 0;
        at += secret ? secret : length ? length : 1;
    }
    return found;
}

bool secret_text_is_in(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);

    return secret_text_mask(copy);
}

static bool has_url_password(const char *text)
{
    size_t length;

    return secret_text_url_password(text, false, &length) != NULL;
}

static bool has_random_word(const char *text)
{
    for (size_t length; *text; text += length ? length : 1) {
        length = strspn(text, WORD_BYTES);
        if (is_random(text, length))
            return true;
    }
    return false;
}

static bool is_telling(const char *name)
{
    AUTO_FREE char *lower = xstrdup(name);
    AUTO_STRV struct strv parts = {0};

    text_lower(lower);
    strv_split(&parts, lower, "_-");
    /* MAX_THINKING_TOKENS is a count, and KEY_FILE says where a secret is. */
    if (parts.count == 0 || text_in(parts.items[parts.count - 1],
                                    WORDS("tokens", "ms", "file", "path", "dir", "stdin")))
        return false;
    STRV_FOREACH(part, &parts) {
        if (text_in(part, WORDS("auth", "authorization", "pat", "pass", "pwd", "cookie", "dsn",
                                "headers", "webhook")))
            return true;
    }
    return text_names_a_secret(name);
}

/* $NAME or ${NAME}, and nothing more. */
static bool is_reference(const char *value)
{
    const bool braced = text_starts(value, "${");
    const char *name = value + (*value == '$') + braced;

    return *value == '$' && text_equal(name + strspn(name, ALNUM "_"), braced ? "}" : "");
}

static bool is_named_secret(const char *name, const char *value)
{
    return is_telling(name) && !is_reference(value) &&
           !text_in(value, WORDS("", "0", "1", "true", "false", "yes", "no"));
}

/* As in a connection string, a URL's query or a list of options. */
static bool assigns_a_secret(const char *text)
{
    AUTO_STRV struct strv pairs = {0};

    strv_split(&pairs, text, " \t\r\n\"';&?");
    STRV_FOREACH(pair, &pairs) {
        AUTO_FREE char *name = NULL;
        const char *value = text_cut(pair, '=', &name);

        if (value && !strchr("/~$-=`", *value) && is_named_secret(name, value))
            return true;
    }
    return false;
}

static bool is_random_value(const char *name, const char *value)
{
    const size_t length = strlen(name);
    const bool is_id =
        length > 2 && strchr("_-", name[length - 3]) && !strcasecmp(name + length - 2, "id");

    return !is_id && !strchr("/~", *value) && has_random_word(value);
}

bool secret_text_is_value(const char *name, const char *value)
{
    return is_named_secret(name, value) || assigns_a_secret(value) || has_url_password(value) ||
           secret_text_is_in(value) || is_random_value(name, value);
}

/* A key may stand alone, or in a URL's path. What pins a version looks like one, and is none. */
static bool is_random_argument(const char *option, const char *word)
{
    AUTO_FREE char *unpinned = xstrndup(word, strcspn(word, "@#")), *name = NULL;
    const char *assigned = strstr(word, "://") ? NULL : text_cut(unpinned, '=', &name);

    for (char *at = unpinned; (at = strchr(at, '/')); at++) {
        if (strspn(at + 1, DIGITS "abcdef") == COMMIT_NAME_LENGTH)
            memset(at + 1, '/', COMMIT_NAME_LENGTH);
    }
    const char *value = assigned ? assigned : unpinned;
    return !strchr("$.", *value) && is_random_value(assigned ? name : option, value);
}

/* `words` follow curl's -u, or a -H of any program's. */
static bool gives_a_login(const char *option, const char *const *words, bool is_curl)
{
    AUTO_FREE char *name = NULL;
    const char *value = text_cut(*words, ':', &name);

    if (value && is_curl && text_in(option, WORDS("-u", "--user")))
        return !strchr("$", *value);
    if (!value || !text_in(option, WORDS("-H", "--header")))
        return false;
    while (value && text_in(value, WORDS("", "Bearer", "bearer", "Basic", "token")))
        value = *++words;
    return value && *value != '$' && is_named_secret(name, value);
}

bool secret_text_is_in_command(const char *command)
{
    AUTO_STRV struct strv words = {0};
    const bool is_curl = strstr(command, "curl");
    const char *option = "";

    strv_split(&words, command, " \t\r\n\"'");
    for (const char *const *word = strv_array(&words); *word; word++) {
        const char *name = text_starts(option, "--") ? option : "";

        if ((!strchr("/~$-", **word) && is_named_secret(name, *word)) ||
            is_random_argument(name, *word) || gives_a_login(option, word, is_curl))
            return true;
        option = **word == '-' && !strchr(*word, '=') ? *word : "";
    }
    return assigns_a_secret(command) || has_url_password(command) || secret_text_is_in(command);
}
