#include "base/text.h"

#include <ctype.h>
#include <string.h>

bool text_equal(const char *left, const char *right)
{
    return left && right ? *left == *right && strcmp(left, right) == 0 : left == right;
}

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

const char *text_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++) {
        if (*text != *prefix)
            return NULL;
    }
    return text;
}

bool text_starts(const char *text, const char *prefix)
{
    return text_after(text, prefix) != NULL;
}

bool text_ends(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    const size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_in(const char *text, const char *const *words)
{
    for (; *words; words++) {
        if (text_equal(text, *words))
            return true;
    }
    return false;
}

bool text_names_a_secret(const char *name)
{
    for (const char *const *word = WORDS("TOKEN", "SECRET", "KEY", "PASSW", "CREDENTIAL"); *word;
         word++) {
        if (strcasestr(name, *word))
            return true;
    }
    return false;
}

const char *text_cut(const char *text, char mark, char **head)
{
    const char *found = strchr(text, mark);

    *head = found ? xstrndup(text, (size_t)(found - text)) : xstrdup(text);
    return found ? found + 1 : NULL;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

void text_lower(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

size_t text_utf8_decode(const char *bytes, size_t count, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t lead = count ? (uint8_t)bytes[0] : 0xff;
    const size_t length = lead < 0x80   ? 1
                          : lead < 0xc0 ? 0
                          : lead < 0xe0 ? 2
                          : lead < 0xf0 ? 3
                          : lead < 0xf8 ? 4
                                        : 0;

    if (length == 0 || length > count)
        return 0;
    uint32_t value = length == 1 ? lead : lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | ((uint8_t)bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    if (code)
        *code = value;
    return length;
}

bool text_is_utf8(const char *text)
{
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        length = text_utf8_decode(text, left, NULL);
        if (length == 0)
            return false;
    }
    return true;
}

/* C1 controls, and the marks and separators that reorder or break a line on screen. */
static bool steers_display(uint32_t code)
{
    return (code >= 0x80 && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void text_escape(struct buf *out, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        uint32_t code = ' ';
        size_t length = 0;

        /* Most text is printable ASCII, which goes in one piece. */
        while (text[length] >= ' ' && text[length] <= '~')
            length++;
        if (length == 0) {
            code = 0;
            length = text_utf8_decode(text, left, &code);
        }
        if (code == '\n' || code == '\t' || code == '\r') {
            buf_add_text(out, code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r");
        } else if (code < 0x20 || code == 0x7f) {
            buf_printf(out, "\\x%02x", (unsigned char)*text);
            length = 1;
        } else if (steers_display(code)) {
            buf_printf(out, "\\u%04x", code);
        } else {
            buf_add(out, text, length);
        }
        text += length;
        left -= length;
    }
}

char *text_escaped(const char *text)
{
    struct buf escaped = {0};

    text_escape(&escaped, text);
    return buf_take(&escaped);
}

static bool is_plain_in_shell(char byte)
{
    /* The range from '+' to ':' is the digits and ",-./". */
    return (byte >= 'a' && byte <= 'z') || (byte >= '@' && byte <= 'Z') ||
           (byte >= '+' && byte <= ':') || byte == '_' || byte == '=' || byte == '%';
}

void text_shell_quote(struct buf *out, const char *word)
{
    const char *end = word;

    while (is_plain_in_shell(*end))
        end++;
    /* zsh expands a word that starts with '='. */
    if (*word && *word != '=' && *end == '\0') {
        buf_add(out, word, (size_t)(end - word));
        return;
    }
    buf_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_char(out, *word);
    }
    buf_add_char(out, '\'');
}

void text_shell_join(struct buf *out, const char *const *words)
{
    for (size_t i = 0; words[i]; i++) {
        if (i > 0)
            buf_add_char(out, ' ');
        text_shell_quote(out, words[i]);
    }
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    return hash ? hash : 1;
}

void text_hex(char *out, const void *bytes, size_t count)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *next = bytes;

    for (size_t i = 0; i < count; i++) {
        *out++ = digits[next[i] >> 4];
        *out++ = digits[next[i] & 0xf];
    }
    *out = '\0';
}

enum {
    SPELLING_MAX = 64
};

static size_t edit_distance(const char *from, const char *to)
{
    const size_t length = strlen(to);
    size_t row[SPELLING_MAX + 1];

    if (length > SPELLING_MAX)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t changed = diagonal + (tolower((unsigned char)*from) != to[j - 1]);
            const size_t gapped = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = changed < gapped ? changed : gapped;
        }
    }
    return row[length];
}

const char *text_closest(const char *word, const char *const *candidates)
{
    const char *best = NULL;
    size_t best_distance = strlen(word) > 2 ? 3 : 2;

    if (strlen(word) > SPELLING_MAX)
        return NULL;
    for (; *candidates; candidates++) {
        const size_t distance = edit_distance(word, *candidates);
        if (distance < best_distance) {
            best = *candidates;
            best_distance = distance;
        }
    }
    return best;
}
