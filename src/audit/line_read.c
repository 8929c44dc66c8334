/*
 * cJSON's own parser allocates for every key and value, which would take most of the time that a
 * review of a million events has. This one unescapes in place and reuses its nodes.
 */
#include "audit/line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* More than line_write() ever keeps. Pages that no line needs are never touched. */
#define NODES_MAX (LINE_TEXT_MAX / 7)

enum {
    BYTE_MARK = 0xfffd,
    EXACT_DIGITS_MAX = 15,
};

struct parser {
    char *next; /* in text that ends with a NUL */
    cJSON *nodes;
    size_t node_count;
};

static char peek(struct parser *parser)
{
    while (*parser->next == ' ' || *parser->next == '\t' || *parser->next == '\r')
        parser->next++;
    return *parser->next;
}

static bool accept(struct parser *parser, char expected)
{
    const bool found = peek(parser) == expected;

    parser->next += found;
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
static char *read_code(struct parser *parser, char *out)
{
    uint32_t code = read_hex(parser->next, 4);

    if (code == 0)
        return NULL;
    parser->next += 4;
    if (code == BYTE_MARK && read_hex(parser->next, 2) != 0) {
        *out = (char)read_hex(parser->next, 2);
        parser->next += 2;
        return out + 1;
    }
    const uint32_t low = text_starts(parser->next, "\\u") ? read_hex(parser->next + 2, 4) : 0;
    if ((code & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        parser->next += 6;
    }
    return put_utf8(out, code);
}

static char *read_string(struct parser *parser)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";

    if (!accept(parser, '"'))
        return NULL;
    char *const start = parser->next;
    for (char *out = start; out;) {
        char *in = parser->next;
        while (*in && *in != '"' && *in != '\\')
            *out++ = *in++;
        parser->next = in;
        if (*parser->next == '"') {
            parser->next++;
            *out = '\0';
            return start;
        }
        if (!parser->next[0] || !parser->next[1])
            return NULL;
        const char letter = parser->next[1];
        const char *known = strchr(letters, letter);
        parser->next += 2;
        if (known)
            *out++ = meanings[known - letters];
        else
            out = letter == 'u' ? read_code(parser, out) : NULL;
    }
    return NULL;
}

static bool read_number(struct parser *parser, cJSON *node)
{
    char *const start = parser->next;
    int64_t value = 0;

    while (*parser->next >= '0' && *parser->next <= '9' && parser->next - start < EXACT_DIGITS_MAX)
        value = value * 10 + (*parser->next++ - '0');
    node->type = cJSON_Number;
    node->valuedouble = (double)value;
    if (*parser->next != ',' && *parser->next != '}')
        node->valuedouble = strtod(start, &parser->next);
    return parser->next > start;
}

static bool read_word(struct parser *parser, cJSON *node, const char *word, int type)
{
    if (!text_starts(parser->next, word))
        return false;
    parser->next += strlen(word);
    node->type = type;
    return true;
}

static cJSON *read_value(struct parser *parser, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LINE_DEPTH_MAX */
static bool read_items(struct parser *parser, cJSON *parent, int depth)
{
    const bool object = *parser->next++ == '{';
    const char closing = object ? '}' : ']';
    cJSON **link = &parent->child;

    parent->type = object ? cJSON_Object : cJSON_Array;
    if (accept(parser, closing))
        return true;
    do {
        char *key = object ? read_string(parser) : NULL;
        if (object && (!key || !accept(parser, ':')))
            return false;
        *link = read_value(parser, depth + 1);
        if (!*link)
            return false;
        (*link)->string = key;
        link = &(*link)->next;
    } while (accept(parser, ','));
    return accept(parser, closing);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LINE_DEPTH_MAX */
static cJSON *read_value(struct parser *parser, int depth)
{
    const char first = peek(parser);
    bool valid;

    if (depth > LINE_DEPTH_MAX || parser->node_count == NODES_MAX)
        return NULL;
    cJSON *node = &parser->nodes[parser->node_count++];
    *node = (cJSON){.type = cJSON_String};
    if (first == '"') {
        node->valuestring = read_string(parser);
        valid = node->valuestring != NULL;
    } else if (first == '{' || first == '[') {
        valid = read_items(parser, node, depth);
    } else if (first == '-' || (first >= '0' && first <= '9')) {
        valid = read_number(parser, node);
    } else {
        valid = read_word(parser, node, "true", cJSON_True) ||
                read_word(parser, node, "false", cJSON_False) ||
                read_word(parser, node, "null", cJSON_NULL);
    }
    return valid ? node : NULL;
}

const cJSON *line_read(struct line_reader *reader, const char *line, size_t length)
{
    buf_clear(&reader->text);
    buf_add(&reader->text, line, length);
    if (reader->text.length == 0)
        return NULL;
    if (!reader->nodes)
        reader->nodes = xreallocarray(NULL, NODES_MAX, sizeof *reader->nodes);

    struct parser parser = {.next = reader->text.data, .nodes = reader->nodes};
    const cJSON *event = read_value(&parser, 0);
    const bool whole = event && !peek(&parser) && parser.next == reader->text.data + length;
    return whole && cJSON_IsObject(event) ? event : NULL;
}

void line_reader_free(struct line_reader *reader)
{
    buf_free(&reader->text);
    free(TAKE(reader->nodes));
}
