/* The input as git's index, with either size of hash. What parses must survive our writer. */
#include <stdlib.h>
#include <string.h>

#include "workspace/git/index.h"

static void rewrite(const struct git_index *index)
{
    struct git_index_writer writer = {.hash_size = index->hash_size, .model = index};
    AUTO_GIT_INDEX struct git_index again = {.hash_size = index->hash_size};

    for (size_t i = 0; i < index->count; i++)
        git_index_add(&writer, &index->entries[i], NULL, (struct file_owner){0});
    git_index_finish(&writer);
    if (!git_index_parse(&again, writer.bytes.data, writer.bytes.length) ||
        again.count != index->count ||
        (!index->split && again.cache_tree.left != index->cache_tree.left))
        abort();
    for (size_t i = 0; i < index->count; i++) {
        const char *path = index->entries[i].path;

        if (*path == '/' || strstr(path, "/../") ||
            !git_span_equal(git_index_find(index, path), git_index_find(&again, path),
                            index->hash_size))
            abort();
    }
    buf_free(&writer.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t hash_size = GIT_SHA1_SIZE; hash_size <= GIT_SHA256_SIZE; hash_size += 12) {
        AUTO_GIT_INDEX struct git_index index = {.hash_size = hash_size};

        if (git_index_parse(&index, data, size))
            rewrite(&index);
    }
    return 0;
}
