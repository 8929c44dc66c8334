/* The input as git's index, with either size of hash. */
#include "workspace/git_index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t hash_size = 20; hash_size <= 32; hash_size += 12) {
        AUTO_BUF struct buf input = {0};
        struct git_index_scan scan = {.hash_size = hash_size};

        buf_add(&input, data, size / 2);
        if (git_index_scan_feed(&scan, &input) == PARSE_INCOMPLETE) {
            buf_add(&input, data + size / 2, size - size / 2);
            git_index_scan_feed(&scan, &input);
        }
        git_index_scan_free(&scan);
    }
    return 0;
}
