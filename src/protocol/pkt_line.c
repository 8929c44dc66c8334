#include "protocol/pkt_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

enum parse_result pkt_line_read(struct reader *input, struct pkt_line *line)
{
    char digits[PKT_LINE_HEADER_SIZE + 1] = "";

    for (size_t i = 0; i < PKT_LINE_HEADER_SIZE; i++) {
        const uint8_t digit = reader_u8(input);
        if (!isxdigit(digit))
            return input->failed ? PARSE_INCOMPLETE : PARSE_INVALID;
        digits[i] = (char)digit;
    }
    const size_t total = strtoul(digits, NULL, 16);
    if (total == 0) {
        *line = (struct pkt_line){0};
        return PARSE_COMPLETE;
    }
    if (total <= PKT_LINE_HEADER_SIZE || total > PKT_LINE_HEADER_SIZE + PKT_LINE_DATA_MAX)
        return PARSE_INVALID;

    const size_t length = total - PKT_LINE_HEADER_SIZE;
    const uint8_t *data = reader_bytes(input, length);
    if (!data)
        return PARSE_INCOMPLETE;
    *line = (struct pkt_line){.data = (const char *)data, .length = length};
    return PARSE_COMPLETE;
}

size_t pkt_line_object_name_length(const char *text)
{
    const size_t digits = strspn(text, "0123456789abcdef");

    return digits == SHA1_DIGITS || digits == SHA256_DIGITS ? digits : 0;
}

void pkt_line_printf(struct buf *out, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);

    const size_t length = strnlen(text, PKT_LINE_DATA_MAX);
    buf_printf(out, "%04zx", PKT_LINE_HEADER_SIZE + length);
    buf_add(out, text, length);
}

void pkt_line_add_band(struct buf *out, char band, const char *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        const size_t left = count - done;
        const size_t piece = left < PKT_LINE_DATA_MAX ? left : PKT_LINE_DATA_MAX - 1;

        buf_printf(out, "%04zx", PKT_LINE_HEADER_SIZE + 1 + piece);
        buf_add_char(out, band);
        buf_add(out, bytes + done, piece);
        done += piece;
    }
}
