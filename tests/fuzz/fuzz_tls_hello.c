/* The input as a TLS client's first bytes. */
#include "gateway/parse/tls_hello.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[HOST_NAME_SIZE];

    tls_hello_parse(data, size, name);
    return 0;
}
