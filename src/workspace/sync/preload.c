#include "workspace/sync/preload.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/thread.h"

enum {
    HELPERS_MAX = 7,
    FOLDERS_PER_HELPER = 16, /* fewer are listed before a thread has started */
};

struct queue {
    const struct replica *replica;
    struct preloaded_folder *folders;
    size_t count;
    atomic_size_t next;
};

static void add_entry(void *context, const char *name, const struct stamp *stamp)
{
    buf_add(context, stamp, sizeof *stamp);
    buf_add_string(context, name);
}

static void *list_folders(void *context)
{
    struct queue *queue = context;

    for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
        struct preloaded_folder *folder = &queue->folders[i];

        folder->listed =
            replica_list(queue->replica, folder->path, add_entry, &folder->entries) == 0 &&
            !folder->entries.overflowed;
    }
    return NULL;
}

void preload_folders(const struct replica *replica, struct preloaded_folder *folders, size_t count)
{
    struct queue queue = {.replica = replica, .folders = folders, .count = count};
    const long spare_cores = sysconf(_SC_NPROCESSORS_ONLN) - 1;
    pthread_t helpers[HELPERS_MAX];
    long started = 0;

    while (started < HELPERS_MAX && started < spare_cores &&
           (size_t)started < count / FOLDERS_PER_HELPER &&
           thread_start(&helpers[started], list_folders, &queue) == 0)
        started++;
    list_folders(&queue);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

void preload_replay(const struct preloaded_folder *folder, replica_visitor *visit, void *context)
{
    struct reader reader = reader_over(buf_text(&folder->entries), folder->entries.length);

    while (reader.left > 0) {
        struct stamp stamp;

        memcpy(&stamp, reader_bytes(&reader, sizeof stamp), sizeof stamp);
        visit(context, reader_string(&reader), &stamp);
    }
}

void preload_free(struct preloaded_folder *folders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(folders[i].path);
        buf_free(&folders[i].entries);
    }
    free(folders);
}
