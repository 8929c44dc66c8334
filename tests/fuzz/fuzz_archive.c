/* The input as the log of a sync's archive. */
#include <stdlib.h>

#include "workspace/sync/archive_log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct archive archive;
    size_t count = 0;

    archive_init(&archive);
    if (archive_parse(&archive, (const char *)data, size) > size)
        abort();
    for (struct node *node = archive.root; (node = node_next(node, archive.root)); count++) {
        AUTO_FREE char *path = node_path(node);
        if (archive_find(&archive, path, false) != node)
            abort();
    }
    if (count != archive.count)
        abort();
    archive_free(&archive);
    return 0;
}
