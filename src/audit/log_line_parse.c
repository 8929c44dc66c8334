/*
 * cJSON's own parser allocates for every key and value, which would take most of the time that a
 * review of a million events has. This one unescapes in place and reuses its nodes.
 */
#include "audit/log_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* More than log_line_write() ever keeps. Pages that no line needs are never touched. */
#define NODES_MAX (LOG_LINE_TEXT_MAX / 7)

enum {
    BYTE_MARK = 0xfffd,
    EXACT_DIGITS_MAX = 15,
};

struct cursor {
    char *next; /* in text that ends with a NUL */
    cJSON *nodes;
    size_t node_count;
};

static char peek(struct cursor *cursor)
{
    while (*cursor->next == ' ' || *cursor->next == '\t' || *cursor->next == '\r')
        cursor->next++;
    return *cursor->next;
}

static bool accept(struct cursor *cursor, char expected)
{
    const bool found = peek(cursor) == expected;

    cursor->next += found;
    return found;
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

/* Reads what follows "\u". Returns the new end of `out`, or NULL. */
static char *read_code(struct cursor *cursor, char *out)
{
    uint32_t code = read_hex(cursor->next, 4);

    if (code == 0)
        return NULL;
    cursor->next += 4;
    if (code == BYTE_MARK && read_hex(cursor->next, 2) != 0) {
        *out = (char)read_hex(cursor->next, 2);
        cursor->next += 2;
        return out + 1;
    }
    const uint32_t low = text_starts(cursor->next, "\\u") ? read_hex(cursor->next + 2, 4) : 0;
    if ((code & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        cursor->next += 6;
    }
    return put_utf8(out, code);
}

static char *read_string(struct cursor *cursor)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";

    if (!accept(cursor, '"'))
        return NULL;
    char *const start = cursor->next;
    for (char *out = start; out;) {
        char *in = cursor->next;
        while (*in && *in != '"' && *in != '\\')
            *out++ = *in++;
        cursor->next = in;
        if (*cursor->next == '"') {
            cursor->next++;
            *out = '\0';
            return start;
        }
        if (!cursor->next[0] || !cursor->next[1])
            return NULL;
        const char letter = cursor->next[1];
        const char *known = strchr(letters, letter);
        cursor->next += 2;
        if (known)
            *out++ = meanings[known - letters];
        else
            out = letter == 'u' ? read_code(cursor, out) : NULL;
    }
    return NULL;
}

static bool read_number(struct cursor *cursor, cJSON *node)
{
    char *const start = cursor->next;
    int64_t value = 0;

    while (*cursor->next >= '0' && *cursor->next <= '9' && cursor->next - start < EXACT_DIGITS_MAX)
        value = value * 10 + (*cursor->next++ - '0');
    node->type = cJSON_Number;
    node->valuedouble = (double)value;
    if (*cursor->next != ',' && *cursor->next != '}')
        node->valuedouble = strtod(start, &cursor->next);
    return cursor->next > start;
}

static bool read_word(struct cursor *cursor, cJSON *node, const char *word, int type)
{
    if (!text_starts(cursor->next, word))
        return false;
    cursor->next += strlen(word);
    node->type = type;
    return true;
}

static cJSON *read_value(struct cursor *cursor, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LOG_LINE_DEPTH_MAX */
static bool read_items(struct cursor *cursor, cJSON *parent, int depth)
{
    const bool object = *cursor->next++ == '{';
    const char closing = object ? '}' : ']';
    cJSON **link = &parent->child;

    parent->type = object ? cJSON_Object : cJSON_Array;
    if (accept(cursor, closing))
        return true;
    do {
        char *key = object ? read_string(cursor) : NULL;
        if (object && (!key || !accept(cursor, ':')))
            return false;
        *link = read_value(cursor, depth + 1);
        if (!*link)
            return false;
        (*link)->string = key;
        link = &(*link)->next;
    } while (accept(cursor, ','));
    return accept(cursor, closing);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LOG_LINE_DEPTH_MAX */
static cJSON *read_value(struct cursor *cursor, int depth)
{
    const char first = peek(cursor);
    bool valid;

    if (depth > LOG_LINE_DEPTH_MAX || cursor->node_count == NODES_MAX)
        return NULL;
    cJSON *node = &cursor->nodes[cursor->node_count++];
    *node = (cJSON){.type = cJSON_String};
    if (first == '"') {
        node->valuestring = read_string(cursor);
        valid = node->valuestring != NULL;
    } else if (first == '{' || first == '[') {
        valid = read_items(cursor, node, depth);
    } else if (first == '-' || (first >= '0' && first <= '9')) {
        valid = read_number(cursor, node);
    } else {
        valid = read_word(cursor, node, "true", cJSON_True) ||
                read_word(cursor, node, "false", cJSON_False) ||
                read_word(cursor, node, "null", cJSON_NULL);
    }
    return valid ? node : NULL;
}

const cJSON *log_line_parse(struct log_line_parser *parser, const char *line, size_t length)
{
    buf_clear(&parser->text);
    buf_add(&parser->text, line, length);
    if (parser->text.length == 0)
        return NULL;
    if (!parser->nodes)
        parser->nodes = xreallocarray(NULL, NODES_MAX, sizeof *parser->nodes);

    struct cursor cursor = {.next = parser->text.data, .nodes = parser->nodes};
    const cJSON *event = read_value(&cursor, 0);
    const bool whole = event && !peek(&cursor) && cursor.next == parser->text.data + length;
    return whole && cJSON_IsObject(event) ? event : NULL;
}

void log_line_parser_free(struct log_line_parser *parser)
{
    buf_free(&parser->text);
    free(TAKE(parser->nodes));
}
