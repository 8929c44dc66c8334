/*
 * cJSON's own parser allocates for every key and value, which would take most of the time that a
 * review of a million events has. This one unescapes in place and reuses its nodes.
 *
 * The text ends in a whole word of NULs, so that it can be searched a word at a time. Each read_*()
 * takes a place in it, and returns the place after what it has read, or NULL if that is malformed.
 */
#include "audit/log_line.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* More than log_line_write() ever keeps. Pages that no line needs are never touched. */
#define NODES_MAX (LOG_LINE_TEXT_MAX / 7)

enum {
    BYTE_MARK = 0xfffd,
    EXACT_DIGITS_MAX = 15,
};

/* The nodes that are still free. */
struct pool {
    cJSON *next;
    const cJSON *end;
};

static char *skip_blanks(char *at)
{
    while (*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* 0 unless all the digits are there. */
static uint32_t read_hex(const char *text, size_t count)
{
    uint32_t value = 0;

    for (size_t i = 0; i < count; i++) {
        const int digit = tolower((unsigned char)text[i]);
        if (!isxdigit(digit))
            return 0;
        value = value << 4 | (uint32_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return value;
}

static char *put_utf8(char *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(leads[extra] | code >> (6 * extra));
    for (int i = extra - 1; i >= 0; i--)
        *out++ = (char)(0x80 | (code >> (6 * i) & 0x3f));
    return out;
}

/* Reads what follows "\u", and moves *out past what it stands for. */
static char *read_code(char *at, char **out)
{
    uint32_t code = read_hex(at, 4);

    if (code == 0)
        return NULL;
    at += 4;
    if (code == BYTE_MARK && read_hex(at, 2) != 0) {
        *(*out)++ = (char)read_hex(at, 2);
        return at + 2;
    }
    const uint32_t low = text_starts(at, "\\u") ? read_hex(at + 2, 4) : 0;
    if ((code & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        at += 6;
    }
    *out = put_utf8(*out, code);
    return at;
}

/* Has the top bit of the lowest byte that equals `byte`, if any does, and none below that. */
static uint64_t find_byte(uint64_t word, uint8_t byte)
{
    const uint64_t ones = UINT64_MAX / 0xff, difference = word ^ ones * byte;

    return (difference - ones) & ~difference & ones << 7;
}

/* The next quote, backslash or NUL. Most strings are too short for strcspn() to pay. */
static inline char *skip_plain(char *text)
{
    for (uint64_t word;; text += sizeof word) {
        memcpy(&word, text, sizeof word);
        word = le64toh(word);
        const uint64_t found = find_byte(word, '"') | find_byte(word, '\\') | find_byte(word, 0);
        if (found)
            return text + __builtin_ctzll(found) / 8;
    }
}

/* Unescapes the rest of a string. */
static char *read_escapes(char *at)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    char *out = at;

    while (*at != '"') {
        if (!at[0] || !at[1])
            return NULL;
        const char *known = strchr(letters, at[1]);
        if (known) {
            *out++ = meanings[known - letters];
            at += 2;
        } else {
            at = at[1] == 'u' ? read_code(at + 2, &out) : NULL;
        }
        if (!at)
            return NULL;
        for (const char *const end = skip_plain(at); at < end;)
            *out++ = *at++;
    }
    *out = '\0';
    return at + 1;
}

static inline char *read_string(char *at, char **text)
{
    if (*at != '"')
        return NULL;
    *text = at + 1;
    at = skip_plain(at + 1);
    if (*at != '"')
        return read_escapes(at);
    *at = '\0';
    return at + 1;
}

static char *read_number(char *start, cJSON *node)
{
    char *at = start;
    int64_t value = 0;

    while (*at >= '0' && *at <= '9' && at - start < EXACT_DIGITS_MAX)
        value = value * 10 + (*at++ - '0');
    node->type = cJSON_Number;
    node->valuedouble = *at == ',' || *at == '}' ? (double)value : strtod(start, &at);
    return at > start ? at : NULL;
}

static char *read_word(char *at, cJSON *node)
{
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";

    node->type = *at == 't' ? cJSON_True : *at == 'f' ? cJSON_False : cJSON_NULL;
    return text_starts(at, word) ? at + strlen(word) : NULL;
}

/* With its colon. */
static char *read_key(char *at, cJSON *node)
{
    at = read_string(at, &node->string);
    if (!at)
        return NULL;
    at = skip_blanks(at);
    return *at == ':' ? skip_blanks(at + 1) : NULL;
}

/* An object or an array, whose items have this depth. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by LOG_LINE_DEPTH_MAX */
static char *read_items(char *at, cJSON *parent, struct pool *pool, int depth)
{
    const bool object = *at == '{';
    const char closing = object ? '}' : ']';

    parent->type = object ? cJSON_Object : cJSON_Array;
    at = skip_blanks(at + 1);
    if (*at == closing)
        return at + 1;
    for (cJSON **link = &parent->child; depth <= LOG_LINE_DEPTH_MAX && pool->next < pool->end;) {
        cJSON *node = pool->next++;

        *node = (cJSON){.type = cJSON_String};
        *link = node;
        link = &node->next;
        at = object ? read_key(at, node) : at;
        if (!at)
            return NULL;
        if (*at == '"')
            at = read_string(at, &node->valuestring);
        else if (*at == '{' || *at == '[')
            at = read_items(at, node, pool, depth + 1);
        else if (*at == '-' || (*at >= '0' && *at <= '9'))
            at = read_number(at, node);
        else
            at = read_word(at, node);
        if (!at)
            return NULL;
        at = skip_blanks(at);
        if (*at != ',')
            return *at == closing ? at + 1 : NULL;
        at = skip_blanks(at + 1);
    }
    return NULL;
}

const cJSON *log_line_parse(struct log_line_parser *parser, const char *line, size_t length)
{
    /* The buffer only lends its room, since a line that was logged needs no wiping. */
    char *const text = buf_reserve(&parser->text, length + sizeof(uint64_t));

    if (!text)
        return NULL;
    memset(mempcpy(text, line, length), 0, sizeof(uint64_t));
    if (!parser->nodes)
        parser->nodes = xreallocarray(NULL, NODES_MAX, sizeof *parser->nodes);

    cJSON *const event = parser->nodes;
    struct pool pool = {event + 1, event + NODES_MAX};
    char *at = skip_blanks(text);

    *event = (cJSON){0};
    at = *at == '{' ? read_items(at, event, &pool, 1) : NULL;
    return at && skip_blanks(at) == text + length ? event : NULL;
}

void log_line_parser_free(struct log_line_parser *parser)
{
    buf_free(&parser->text);
    free(TAKE(parser->nodes));
}
