#include "workspace/sweep_index.h"

#include <fcntl.h>
#include <string.h>

#include "workspace/git_folder.h"
#include "workspace/git_index.h"

#define CLOCK_TICK_NS 20000000

static bool scan_index(const struct sweep *sweep, struct item *index, size_t hash_size)
{
    AUTO_CLOSE int fd = tree_open(sweep->tree, index->path, O_RDONLY);
    struct git_index_scan scan = {.hash_size = hash_size};

    git_index_scan_file(&scan, fd);
    if (scan.indirect && !sweep->keeper)
        sweep->baseline->indirect_index = true;
    bool sound = !scan.too_large && (!scan.indirect || sweep->baseline->indirect_index);
    for (struct reader links = reader_over(scan.links.data, scan.links.length); links.left > 0;) {
        const char *link = reader_string(&links);
        AUTO_FREE char *framed = xasprintf("/%s/", link);

        if (strstr(framed, "/../") || (*link == '/' && strchr(link + 1, '/')))
            sound = false;
        else if (*link)
            buf_add_string(&index->data, link);
    }
    git_index_scan_free(&scan);
    return sound;
}

bool sweep_index_read(struct sweep *sweep, const char *git_dir, struct item *index)
{
    const size_t hash_size = git_folder_hash_size(
        sweep->tree, git_dir, sweep->baseline->sha256 ? GIT_SHA256_SIZE : GIT_SHA1_SIZE);
    /* The same bytes name other repositories once the config names another hash. */
    AUTO_FREE char *key = xasprintf("%zu %s", hash_size, index->path);
    const struct item *known = snapshot_find(&sweep->indexes, key);
    /* A second write within one tick of the clock would leave the change time as it is. */
    const bool is_settled = index->changed_at < item_time_now() - CLOCK_TICK_NS;

    if (item_same(known, index)) {
        buf_add(&index->data, buf_text(&known->data), known->data.length);
        return true;
    }
    if (!scan_index(sweep, index, hash_size))
        return false;

    struct item entry = *index;
    entry.path = key;
    if (is_settled)
        snapshot_put(&sweep->indexes, &entry);
    return true;
}
