/* Any bytes as a terminal's input: none is lost or changed, and none passes a fence. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "terminal/fence.h"
#include "terminal/keys.h"

/* Only a key of ours may take bytes away. The byte 0xff is followed by a pause. */
static void check_keys(const char *bytes, size_t count, const char *name)
{
    struct keys *keys = keys_new(name);
    AUTO_BUF struct buf passed = {0}, key = {0};
    enum keys_event event;

    for (size_t i = 0; i < count; i++) {
        if (keys_feed(keys, bytes + i, 1, &passed, &event, &key) != 1)
            abort();
        if (event != KEYS_NONE)
            buf_add(&passed, key.data, key.length);
        if (bytes[i] == '\xff')
            keys_flush(keys, &passed);
    }
    while (keys_are_held(keys))
        keys_flush(keys, &passed);
    if (text_equal(name, "none") &&
        (passed.length != count || memcmp(buf_text(&passed), bytes, count)))
        abort();
    keys_free(keys);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    AUTO_FREE char *name = xstrndup(bytes, size);
    AUTO_BUF struct buf questions = {0};
    struct fence fence;

    check_keys(bytes, size, "none");
    check_keys(bytes, size, "ctrl-\\");
    check_keys(bytes, size, name);
    fence_ask(&fence, (struct winsize){.ws_row = 24, .ws_col = 80}, &questions);
    fence_hear(&fence, bytes, size);
    if (fence.passed)
        abort();
    return 0;
}
