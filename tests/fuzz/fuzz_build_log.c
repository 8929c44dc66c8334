/* The input as a builder's output, of which no control character may be said or kept. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "engine/build_log.h"

static void check(const char *text)
{
    if (strpbrk(text, "\033\r\a\b"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUILD_LOG struct build_log log = {0};

    say_divert(check);
    build_log_add(&log, (const char *)data, size);
    build_log_end(&log, false);
    check(buf_text(&log.text));
    return 0;
}
