#include "audit/log_line.h"

#include <math.h>
#include <string.h>

/* As in digest.c; a hash of two pieces needs the incremental form. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/text.h"

#define HASH_OPENING ",\"hash\":\""
#define HASH_CLOSING "\"}"

enum {
    HASH_DIGITS = 2 * SHA256_DIGEST_LENGTH,
    HASH_FIELD_SIZE = sizeof HASH_OPENING - 1 + HASH_DIGITS + sizeof HASH_CLOSING - 1,
    FIELD_TEXT_MIN = 4096, /* a huge field must not crowd out those after it */
    ITEM_COST = 8,
    BYTE_MARK = 0xfffd,
};

struct writer {
    struct buf *out;
    size_t budget;
    int64_t omitted;
};

static struct digest chain_hash(const struct digest *previous, const char *body, size_t length)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    struct digest result = {0};
    SHA256_CTX context;

    SHA256_Init(&context);
    SHA256_Update(&context, previous->hex, strlen(previous->hex));
    SHA256_Update(&context, body, length);
    SHA256_Final(hash, &context);
    text_hex(result.hex, hash, sizeof hash);
    return result;
}

static void add_hex(struct buf *out, const char *prefix, uint8_t byte)
{
    char digits[3];

    text_hex(digits, &byte, 1);
    buf_add_text(out, prefix);
    buf_add(out, digits, 2);
}

/* Controls, and the blocks that hold the marks which reorder a line on screen. */
static bool needs_escape(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c ||
           (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x206f);
}

/* Writes the character at `text`, and returns how many bytes that took. */
static size_t add_character(struct buf *out, const char *text, size_t left)
{
    uint32_t code = BYTE_MARK;
    const size_t length = text_utf8_decode(text, left, &code);

    if (code == BYTE_MARK) {
        add_hex(out, "\\ufffd", (uint8_t)*text);
        return 1;
    }
    if (code == '\n' || code == '\t') {
        buf_add_text(out, code == '\n' ? "\\n" : "\\t");
    } else if (needs_escape(code)) {
        add_hex(out, "\\u", (uint8_t)(code >> 8));
        add_hex(out, "", (uint8_t)code);
    } else {
        buf_add(out, text, length);
    }
    return length;
}

static bool is_printable(char byte)
{
    return byte >= ' ' && byte <= '~';
}

static void add_string(struct buf *out, const char *text, size_t length)
{
    const char *const end = text + length;

    buf_add_char(out, '"');
    while (text < end) {
        const char *run = text;
        while (text < end && is_printable(*text) && *text != '"' && *text != '\\')
            text++;
        buf_add(out, run, (size_t)(text - run));
        if (text == end)
            break;
        if (*text == '"' || *text == '\\')
            buf_add_char(out, '\\');
        text += add_character(out, text, (size_t)(end - text));
    }
    buf_add_char(out, '"');
}

static void write_text(struct writer *writer, const char *text)
{
    const size_t length = strlen(text);
    const size_t kept = length < writer->budget ? length : writer->budget;

    add_string(writer->out, text, kept);
    writer->budget -= kept;
    writer->omitted += (int64_t)(length - kept);
}

static void add_number(struct buf *out, double value)
{
    char digits[20];
    size_t first = sizeof digits;

    if (!isfinite(value)) {
        buf_add_text(out, "null");
    } else if (value < 0 || value > 9e15 || value != (double)(int64_t)value) {
        buf_printf(out, "%.15g", value);
    } else {
        for (int64_t rest = (int64_t)value; rest > 0 || first == sizeof digits; rest /= 10)
            digits[--first] = (char)('0' + rest % 10);
        buf_add(out, digits + first, sizeof digits - first);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by LOG_LINE_DEPTH_MAX */
static void write_value(struct writer *writer, const cJSON *value, int depth)
{
    if (cJSON_IsString(value)) {
        write_text(writer, value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        add_number(writer->out, value->valuedouble);
    } else if (cJSON_IsObject(value) || cJSON_IsArray(value)) {
        const bool object = cJSON_IsObject(value);

        buf_add_char(writer->out, object ? '{' : '[');
        JSON_FOREACH(item, value) {
            if (writer->budget < ITEM_COST || depth + 1 == LOG_LINE_DEPTH_MAX) {
                writer->omitted +=
                    1 + (cJSON_IsString(item) ? (int64_t)strlen(item->valuestring) : 0);
                continue;
            }
            writer->budget -= ITEM_COST;
            if (item != value->child)
                buf_add_char(writer->out, ',');
            if (object) {
                write_text(writer, item->string);
                buf_add_char(writer->out, ':');
            }
            write_value(writer, item, depth + 1);
        }
        buf_add_char(writer->out, object ? '}' : ']');
    } else {
        buf_add_text(writer->out, !cJSON_IsBool(value)  ? "null"
                                  : cJSON_IsTrue(value) ? "true"
                                                        : "false");
    }
}

void log_line_write(struct buf *out, const cJSON *event, struct digest *chain)
{
    struct writer writer = {.out = out, .budget = LOG_LINE_TEXT_MAX};

    buf_clear(out);
    buf_add_char(out, '{');
    JSON_FOREACH(field, event) {
        if (writer.budget < FIELD_TEXT_MIN)
            writer.budget = FIELD_TEXT_MIN;
        if (field != event->child)
            buf_add_char(out, ',');
        write_text(&writer, field->string);
        buf_add_char(out, ':');
        write_value(&writer, field, 1);
    }
    if (writer.omitted > 0) {
        buf_add_text(out, ",\"omitted\":");
        add_number(out, (double)writer.omitted);
    }
    *chain = chain_hash(chain, out->data, out->length);
    buf_add_text(out, HASH_OPENING);
    buf_add_text(out, chain->hex);
    buf_add_text(out, HASH_CLOSING "\n");
}

bool log_line_check(const char *line, size_t length, struct digest *chain)
{
    if (length <= HASH_FIELD_SIZE)
        return false;
    const char *field = line + length - HASH_FIELD_SIZE;
    const char *digits = field + strlen(HASH_OPENING);
    const struct digest hash = chain_hash(chain, line, length - HASH_FIELD_SIZE);

    if (memcmp(field, HASH_OPENING, strlen(HASH_OPENING)) != 0 ||
        memcmp(digits, hash.hex, HASH_DIGITS) != 0 ||
        memcmp(digits + HASH_DIGITS, HASH_CLOSING, strlen(HASH_CLOSING)) != 0)
        return false;
    *chain = hash;
    return true;
}

void log_line_add_escaped(struct buf *out, const char *line, size_t length)
{
    for (const char *const end = line + length; line < end;) {
        const char *run = line;
        while (line < end && is_printable(*line))
            line++;
        buf_add(out, run, (size_t)(line - run));
        if (line < end)
            line += add_character(out, line, (size_t)(end - line));
    }
}
