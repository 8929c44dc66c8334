#include "base/decoy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

enum {
    SAMPLE_SIZE = 16, /* of a value's end, which is random where its start is a vendor's prefix */
    NEEDLE_MIN = 10,
    BLOCK_SIZE = 4096,
};

/* Needles and haystack are both cut down to letters and digits in lower case. */
static size_t fold(char *out, uint8_t byte)
{
    const uint8_t lower = byte | 0x20;

    *out = (char)lower;
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9');
}

static void add_needle(struct strv *needles, const char *text)
{
    char needle[DECOY_NEEDLE_SIZE] = "";
    size_t length = 0;

    for (; *text && length < sizeof needle - 1; text++)
        length += fold(needle + length, (uint8_t)*text);
    needle[length] = '\0';
    if (length >= NEEDLE_MIN)
        strv_add_unique(needles, needle);
}

/* The digits of `width` bits each that lie wholly inside the sample, from bit `first` on. */
static void add_encoded(struct strv *needles, const char *sample, const char *alphabet,
                        size_t width, size_t first)
{
    AUTO_BUF struct buf text = {0};

    for (size_t at = first; at + width <= 8 * strlen(sample); at += width) {
        unsigned digit = 0;
        for (size_t bit = at; bit < at + width; bit++)
            digit = digit << 1 | ((unsigned)(uint8_t)sample[bit / 8] >> (7 - bit % 8) & 1U);
        buf_add_char(&text, alphabet[digit]);
    }
    add_needle(needles, buf_text(&text));
}

void decoy_add_needles(struct strv *needles, const char *value)
{
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const size_t length = strlen(value);
    const char *sample = value + (length > SAMPLE_SIZE ? length - SAMPLE_SIZE : 0);

    add_needle(needles, sample);
    add_encoded(needles, sample, "0123456789abcdef", 4, 0);
    /* What comes before a value shifts its digits, so every alignment gets a needle. */
    for (size_t first = 0; first < 6; first += 2)
        add_encoded(needles, sample, base64, 6, first);
    for (size_t first = 0; first < 5; first++)
        add_encoded(needles, sample, "abcdefghijklmnopqrstuvwxyz234567", 5, first);
}

/* Undoes percent-encoding. Writes at most two bytes. */
static size_t take(struct decoy_search *search, char *out, uint8_t byte)
{
    size_t length = 0;

    if (search->escape_state && isxdigit(byte)) {
        search->escape[search->escape_state++ - 1] = (char)byte;
        if (search->escape_state <= sizeof search->escape)
            return 0;
        const char digits[] = {search->escape[0], search->escape[1], '\0'};
        search->escape_state = 0;
        return fold(out, (uint8_t)strtoul(digits, NULL, 16));
    }
    if (search->escape_state == 2)
        length = fold(out, (uint8_t)search->escape[0]);
    search->escape_state = byte == '%';
    return length + fold(out + length, byte);
}

bool decoy_search_feed(struct decoy_search *search, const void *bytes, size_t count)
{
    const uint8_t *next = bytes;
    char block[DECOY_NEEDLE_SIZE + BLOCK_SIZE + 2];

    for (size_t at = 0; at < count && !search->found && search->needles->count > 0;) {
        size_t length = search->tail_length;

        memcpy(block, search->tail, length);
        while (at < count && length < DECOY_NEEDLE_SIZE + BLOCK_SIZE)
            length += take(search, block + length, next[at++]);
        STRV_FOREACH(needle, search->needles)
            search->found |= memmem(block, length, needle, strlen(needle)) != NULL;
        search->tail_length = length < sizeof search->tail ? length : sizeof search->tail;
        memcpy(search->tail, block + length - search->tail_length, search->tail_length);
    }
    return search->found;
}

bool decoy_is_in(const struct strv *needles, const void *bytes, size_t count)
{
    struct decoy_search search = {.needles = needles};

    return decoy_search_feed(&search, bytes, count);
}

/* `ends` gets, for each folded byte, the place in the text of the last byte that it came from. */
static size_t fold_text(const char *text, char *folded, size_t *ends)
{
    struct decoy_search search = {0};
    size_t length = 0;

    for (size_t at = 0; text[at]; at++) {
        for (size_t count = take(&search, folded + length, (uint8_t)text[at]); count > 0; count--)
            ends[length++] = at;
    }
    return length;
}

/* Only letters, digits and their escapes go, so a decoy cannot hide the command around it. */
char *decoy_blot_out(const struct strv *needles, const char *text, const char *mark)
{
    const size_t size = strlen(text);

    if (size < NEEDLE_MIN || !decoy_is_in(needles, text, size))
        return NULL;

    AUTO_FREE char *folded = xcalloc(size + 2, 1);
    AUTO_FREE char *blotted = xcalloc(size + 1, 1);
    size_t *ends = xcalloc(size + 2, sizeof *ends);
    const size_t length = fold_text(text, folded, ends);
    struct buf out = {0};

    folded[length] = '\0';
    STRV_FOREACH(needle, needles) {
        for (const char *at = folded; (at = strstr(at, needle));) {
            for (const char *end = at + strlen(needle); at < end; at++) {
                const size_t last = ends[at - folded];
                const size_t width = last >= 2 && text[last - 2] == '%' ? 3 : 1;

                memset(blotted + last + 1 - width, true, width);
            }
        }
    }
    free(ends);
    for (size_t at = 0; at < size; at++) {
        if (!blotted[at])
            buf_add_char(&out, text[at]);
        else if (at == 0 || !blotted[at - 1])
            buf_add_text(&out, mark);
    }
    return buf_take(&out);
}
