/* The input as a secret file. */
#undef NDEBUG
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "workspace/secret_values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_STRV struct strv values = {0};

    secret_values_find(text, &values);
    assert(values.count <= SECRET_VALUES_MAX);
    STRV_FOREACH(value, &values)
        assert(strlen(value) >= 12 && strstr(text, value));
    return 0;
}
