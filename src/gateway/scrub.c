#include "gateway/scrub.h"

#include <string.h>

enum {
    SECRET_MIN = 8
};

void scrub_add_secret(struct scrub *scrub, const char *secret)
{
    if (strlen(secret) >= SECRET_MIN)
        strv_add(&scrub->secrets, secret);
}

void scrub_free(struct scrub *scrub)
{
    for (size_t i = 0; i < scrub->secrets.count; i++)
        explicit_bzero(scrub->secrets.items[i], strlen(scrub->secrets.items[i]));
    strv_free(&scrub->secrets);
    buf_free(&scrub->pending);
}

void scrub_all(const struct scrub *scrub, char *bytes, size_t count)
{
    STRV_FOREACH(secret, &scrub->secrets) {
        const size_t length = strlen(secret);
        char *at = bytes;

        while ((at = memmem(at, count - (size_t)(at - bytes), secret, length))) {
            memset(at, SCRUB_MARK, length);
            at += length;
        }
    }
}

/*
 * How much of the text's end could be the start of a copy, given only that a secret is one line.
 * Were it compared with the secret, the sizes of the pieces would confirm a guess byte by byte.
 */
static size_t open_ending(const struct scrub *scrub, const struct buf *text)
{
    size_t most = 0, size = 0;

    STRV_FOREACH(secret, &scrub->secrets)
        most = strlen(secret) - 1 > most ? strlen(secret) - 1 : most;
    while (size < most && size < text->length &&
           !strchr("\r\n", text->data[text->length - 1 - size]))
        size++;
    return size;
}

struct reader scrub_feed(struct scrub *scrub, const void *bytes, size_t count)
{
    if (scrub->secrets.count == 0 || count == 0)
        return reader_over(bytes, count);
    buf_drop(&scrub->pending, scrub->released);
    buf_add(&scrub->pending, bytes, count);
    scrub_all(scrub, scrub->pending.data, scrub->pending.length);
    scrub->released = scrub->pending.length - open_ending(scrub, &scrub->pending);
    return reader_over(scrub->pending.data, scrub->released);
}

struct reader scrub_finish(struct scrub *scrub)
{
    buf_drop(&scrub->pending, scrub->released);
    scrub->released = scrub->pending.length;
    return reader_over(scrub->pending.data, scrub->released);
}
