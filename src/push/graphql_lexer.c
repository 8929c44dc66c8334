#include "push/graphql_lexer.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "push/strict_json.h"

#define BLOCK_QUOTE "\"\"\""
#define AMBIGUOUS_BACKSLASH "a backslash might be read as an escape; put that string in a variable"

void graphql_lexer_fail(struct graphql_lexer *lexer, const char *reason)
{
    if (lexer->kind != GRAPHQL_INVALID)
        error_set(lexer->error, "%s, at token %zu", reason, lexer->count);
    lexer->kind = GRAPHQL_INVALID;
}

static void take(struct graphql_lexer *lexer, enum graphql_token kind, size_t length, char *text)
{
    alloc_free(lexer->text);
    lexer->text = text ? text : xstrndup(lexer->rest, length);
    lexer->kind = kind;
    lexer->rest += length;
}

/* Lexers differ on whether a lone carriage return ends a comment, so it is left as an error. */
static const char *skip_ignored(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\n,");
        if (*at == '#')
            at += strcspn(at, "\r\n");
        else if (text_starts(at, "\r\n"))
            at++;
        else if (text_starts(at, BYTE_ORDER_MARK))
            at += strlen(BYTE_ORDER_MARK);
        else
            return at;
    }
}

static size_t word_length(const char *text, const char *others)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || (text[length] && strchr(others, text[length])))
        length++;
    return length;
}

/*
 * Its escapes are JSON's. GitHub's library undoes them in two passes, so the `u` after an escaped
 * backslash starts another escape there.
 */
static void take_string(struct graphql_lexer *lexer)
{
    const char *end = lexer->rest + 1;

    while (*end != '"' && (unsigned char)*end >= ' ')
        end += *end == '\\' && end[1] ? 2 : 1;
    const size_t length = (size_t)(end - lexer->rest) + 1;
    AUTO_JSON cJSON *value = *end == '"' ? strict_json_parse_value(lexer->rest, length) : NULL;

    if (!value || !cJSON_IsString(value))
        graphql_lexer_fail(lexer, "a string is malformed");
    else if (strstr(value->valuestring, "\\u"))
        graphql_lexer_fail(lexer, AMBIGUOUS_BACKSLASH);
    else
        take(lexer, GRAPHQL_STRING, length, xstrdup(value->valuestring));
}

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');

    return end ? end + 1 : NULL;
}

static bool is_blank(const char *line)
{
    return strchr("\r\n", line[strspn(line, " \t")]) != NULL;
}

/* Without the indentation that its later lines share, and without blank lines at its ends. */
static char *block_value(const char *raw)
{
    size_t indent = SIZE_MAX, kept = 0;
    struct buf value = {0};

    for (const char *line = raw; (line = next_line(line));) {
        if (!is_blank(line) && strspn(line, " \t") < indent)
            indent = strspn(line, " \t");
    }
    for (const char *line = raw; line; line = next_line(line)) {
        const size_t length = strcspn(line, "\n");
        const size_t cut = line == raw ? 0 : indent < length ? indent : length;

        if (kept > 0)
            buf_add_char(&value, '\n');
        if (kept > 0 || !is_blank(line))
            buf_add(&value, line + cut, length - cut);
        if (!is_blank(line))
            kept = value.length;
    }
    buf_truncate(&value, kept);
    return buf_take(&value);
}

static void take_block_string(struct graphql_lexer *lexer)
{
    const char *start = lexer->rest + strlen(BLOCK_QUOTE);
    const char *end = strstr(start, BLOCK_QUOTE);
    AUTO_FREE char *raw = end ? xstrndup(start, (size_t)(end - start)) : NULL;

    /* Lexers differ on where it ends in a run of four quotes, and on whether it has escapes. */
    if (!raw || end[strlen(BLOCK_QUOTE)] == '"')
        graphql_lexer_fail(lexer, "a block string is malformed");
    else if (strchr(raw, '\\'))
        graphql_lexer_fail(lexer, AMBIGUOUS_BACKSLASH);
    else
        take(lexer, GRAPHQL_STRING, strlen(raw) + 2 * strlen(BLOCK_QUOTE), block_value(raw));
}

void graphql_lexer_next(struct graphql_lexer *lexer)
{
    if (lexer->kind == GRAPHQL_INVALID)
        return;
    const char *at = lexer->rest = skip_ignored(lexer->rest);

    if (++lexer->count > GRAPHQL_TOKENS_MAX)
        graphql_lexer_fail(lexer, "the document is too long");
    else if (*at == '\0')
        take(lexer, GRAPHQL_END, 0, NULL);
    else if (strchr("!$():=@[]{}", *at))
        take(lexer, GRAPHQL_PUNCTUATOR, 1, NULL);
    else if (text_starts(at, "..."))
        take(lexer, GRAPHQL_PUNCTUATOR, strlen("..."), NULL);
    else if (word_length(at, "_") > GRAPHQL_NAME_MAX)
        graphql_lexer_fail(lexer, "a name is too long");
    else if (isalpha((unsigned char)*at) || *at == '_')
        take(lexer, GRAPHQL_NAME, word_length(at, "_"), NULL);
    /* With any letters that follow, so that `1a` is one bad number and never two tokens. */
    else if (isdigit((unsigned char)*at) || *at == '-')
        take(lexer, GRAPHQL_NUMBER, word_length(at, "_.+-"), NULL);
    else if (text_starts(at, BLOCK_QUOTE))
        take_block_string(lexer);
    else if (*at == '"')
        take_string(lexer);
    else
        graphql_lexer_fail(lexer, "a character is not GraphQL's");
}
