#include "gateway/parse/reply_scan.h"

#define ZLIB_CONST
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"

enum {
    GZIP_OR_ZLIB_WINDOW = 32 + MAX_WBITS,
    BLOCK_SIZE = 16 << 10,
};

struct reply_scan {
    reply_scan_visit *visit;
    void *context;
    size_t left; /* of the body to look at */
    bool inflating;
    z_stream gzip;
    size_t length; /* of the token so far, which may be more than is kept of it */
    char token[REPLY_SCAN_TOKEN_MAX + 1];
};

static void unescape(char *token)
{
    static const struct {
        const char *written;
        char meant;
    } escapes[] = {{"&amp;", '&'}, {"\\u0026", '&'}, {"\\u003d", '='}, {"\\/", '/'}};
    char *out = token + strcspn(token, "&\\");

    for (const char *in = out; *in; out++) {
        const char *rest = NULL;
        size_t i = 0;

        while (i < ARRAY_SIZE(escapes) && !(rest = text_after(in, escapes[i].written)))
            i++;
        *out = *(rest ? &escapes[i].meant : in);
        in = rest ? rest : in + 1;
    }
    *out = '\0';
}

static void end_token(struct reply_scan *scan)
{
    if (scan->length >= REPLY_SCAN_TOKEN_MIN && scan->length <= REPLY_SCAN_TOKEN_MAX) {
        scan->token[scan->length] = '\0';
        unescape(scan->token);
        scan->visit(scan->context, scan->token);
    }
    scan->length = 0;
}

static void read_text(struct reply_scan *scan, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char byte = bytes[i];

        if (byte <= ' ' || byte > '~' || byte == '"' || byte == '<' || byte == '>')
            end_token(scan);
        else if (scan->length++ < REPLY_SCAN_TOKEN_MAX)
            scan->token[scan->length - 1] = byte;
    }
}

static void read_body(struct reply_scan *scan, const char *bytes, size_t count)
{
    const size_t taken = count < scan->left ? count : scan->left;

    scan->left -= taken;
    read_text(scan, bytes, taken);
}

static void read_compressed(struct reply_scan *scan, const void *bytes, size_t count)
{
    uint8_t block[BLOCK_SIZE] = {0};

    scan->gzip.next_in = bytes;
    scan->gzip.avail_in = (uInt)count;
    do {
        scan->gzip.next_out = block;
        scan->gzip.avail_out = sizeof block;
        const int result = inflate(&scan->gzip, Z_NO_FLUSH);

        read_body(scan, (const char *)block, sizeof block - scan->gzip.avail_out);
        if (result != Z_OK && result != Z_BUF_ERROR)
            scan->left = 0;
    } while (scan->left > 0 && scan->gzip.avail_out == 0);
}

/* In lower case, for the caller to free; "" if there is none. */
static char *field_of(const char *head, const char *name)
{
    AUTO_FREE char *label = xasprintf("\r\n%s:", name);
    const char *line = strcasestr(head, label);
    const char *start = line ? line + strlen(label) : "";

    start += strspn(start, " \t");
    char *value = xstrndup(start, strcspn(start, " \t;\r"));
    text_lower(value);
    return value;
}

struct reply_scan *reply_scan_new(reply_scan_visit *visit, void *context)
{
    struct reply_scan *scan = xcalloc(1, sizeof *scan);

    scan->visit = visit;
    scan->context = context;
    return scan;
}

void reply_scan_head(struct reply_scan *scan, const char *head)
{
    if (!scan)
        return;
    AUTO_FREE char *type = field_of(head, "Content-Type");
    AUTO_FREE char *encoding = field_of(head, "Content-Encoding");

    read_text(scan, head, strlen(head));
    end_token(scan);
    if (!text_starts(type, "text/") && !text_ends(type, "json") && !text_ends(type, "ml"))
        return;
    scan->inflating = text_in(encoding, WORDS("gzip", "x-gzip", "deflate"));
    if (scan->inflating && inflateInit2(&scan->gzip, GZIP_OR_ZLIB_WINDOW) != Z_OK)
        alloc_fail();
    if (scan->inflating || text_in(encoding, WORDS("", "identity")))
        scan->left = REPLY_SCAN_BODY_MAX;
}

void reply_scan_feed(struct reply_scan *scan, const void *bytes, size_t count)
{
    if (!scan || scan->left == 0)
        return;
    if (scan->inflating)
        read_compressed(scan, bytes, count);
    else
        read_body(scan, bytes, count);
}

void reply_scan_end(struct reply_scan *scan)
{
    if (scan)
        end_token(scan);
}

void reply_scan_free(struct reply_scan *scan)
{
    if (scan && scan->inflating)
        inflateEnd(&scan->gzip);
    alloc_free(scan);
}
