/* The input as a host's list of refs. How it is cut into pieces must make no difference. */
#include <stdlib.h>
#include <string.h>

#include "gateway/parse/ref_list.h"

static void feed(const uint8_t *data, size_t size, size_t piece, struct buf *tips)
{
    struct ref_list list = {0};

    for (size_t at = 0; at < size; at += piece)
        ref_list_feed(&list, data + at, size - at < piece ? size - at : piece, tips);
    buf_free(&list.pending);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf whole = {0}, pieces = {0};

    feed(data, size, size, &whole);
    feed(data, size, 7, &pieces);
    if (whole.length != pieces.length || memcmp(buf_text(&whole), buf_text(&pieces), whole.length))
        abort();
    return 0;
}
