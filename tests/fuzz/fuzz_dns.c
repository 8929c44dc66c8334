/* The input as a DNS query. */
#include "gateway/parse/dns_message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf reply = {0};
    struct dns_query query;

    if (dns_parse_query(data, size, &query))
        dns_write_reply(&reply, &query, 1);
    return 0;
}
