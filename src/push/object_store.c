#include "push/object_store.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "push/mapped_file.h"
#include "push/object_id.h"
#include "push/pack.h"

/* Git writes a pack's commits first, so stopping early in a large one loses nothing. */
#define SCAN_BUDGET (256 * MIB)
/* Past either of these a commit is unreadable, and an update that needs it counts as force. */
#define READ_BUDGET GIB
#define STORED_PACKS_MAX 1024

struct pushed_object {
    struct digest id; /* first, so that strcmp orders these */
    size_t offset;
};

struct stored_pack {
    struct mapped_file index;
    struct mapped_file data;
};

struct object_store {
    struct pack pushed;
    void *pushed_objects; /* a tsearch tree */
    bool has_unread;
    struct judge_objects objects;
    struct stored_pack packs[STORED_PACKS_MAX];
    size_t pack_count;
    int64_t budget;
};

static int compare_ids(const void *left, const void *right)
{
    return strcmp(left, right);
}

static size_t find_pushed(const void *context, const char *id)
{
    const struct object_store *store = context;
    struct pushed_object *const *found = tfind(id, &store->pushed_objects, compare_ids);

    return found ? (*found)->offset : 0;
}

static size_t find_stored(const void *context, const char *id)
{
    const struct stored_pack *pack = context;

    return pack_index_find(pack->index.bytes, pack->index.size, id);
}

static void remember_pushed(struct object_store *store, const struct buf *object, size_t offset)
{
    const struct digest id = object_id_of(object->data, object->length, store->pushed.id_size);

    if (object_store_is_pushed(store, id.hex))
        return;
    struct pushed_object *entry = xcalloc(1, sizeof *entry);
    *entry = (struct pushed_object){.id = id, .offset = offset};
    if (!tsearch(entry, &store->pushed_objects, compare_ids))
        alloc_fail();
}

static void scan_pushed(struct object_store *store)
{
    struct reader header = reader_over(store->pushed.bytes, store->pushed.size);
    int64_t budget = SCAN_BUDGET;
    size_t offset = PACK_HEADER_SIZE;

    reader_bytes(&header, PACK_HEADER_SIZE - sizeof(uint32_t));
    for (uint32_t left = reader_u32(&header); left > 0 && offset != 0; left--) {
        AUTO_BUF struct buf object = {0};

        if (pack_read(&store->pushed, offset, &object, &budget))
            remember_pushed(store, &object, offset);
        else if (pack_is_history(&store->pushed, offset))
            store->has_unread = true;
        offset = pack_next(&store->pushed, offset, &budget);
    }
}

static void map_stored_packs(struct object_store *store, int objects)
{
    AUTO_CLOSE int folder = file_open_beneath(objects, "pack", O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRV struct strv names = {0};

    if (folder < 0 || fd_list(folder, &names) < 0)
        return;
    STRV_FOREACH(name, &names) {
        if (!text_ends(name, ".idx") || store->pack_count == STORED_PACKS_MAX)
            continue;
        AUTO_FREE char *data = xasprintf("%.*spack", (int)(strlen(name) - strlen("idx")), name);
        struct stored_pack *pack = &store->packs[store->pack_count];

        if (mapped_file_open_beneath(&pack->index, folder, name) &&
            mapped_file_open_beneath(&pack->data, folder, data))
            store->pack_count++;
        else
            mapped_file_close(&pack->index);
    }
}

struct object_store *object_store_open(const struct push_request *request,
                                       struct judge_objects objects)
{
    struct object_store *store = xcalloc(1, sizeof *store);

    store->pushed = (struct pack){
        .bytes = request->pack,
        .size = request->pack_size,
        .id_size = request->id_size,
        .find = find_pushed,
        .context = store,
    };
    store->objects = objects;
    store->budget = READ_BUDGET;
    scan_pushed(store);
    for (size_t i = 0; i < JUDGE_FOLDERS; i++) {
        if (objects.folders[i] >= 0)
            map_stored_packs(store, objects.folders[i]);
    }
    return store;
}

void object_store_free(struct object_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->pack_count; i++) {
        mapped_file_close(&store->packs[i].index);
        mapped_file_close(&store->packs[i].data);
    }
    tdestroy(store->pushed_objects, free);
    free(store);
}

static bool is_genuine(const struct object_store *store, const struct buf *object, const char *id)
{
    return text_equal(object_id_of(object->data, object->length, store->pushed.id_size).hex, id);
}

static bool read_packed(struct object_store *store, const struct pack *pack, const char *id,
                        struct buf *object)
{
    const size_t offset = pack->find(pack->context, id);

    buf_clear(object);
    return offset && pack_read(pack, offset, object, &store->budget) &&
           is_genuine(store, object, id);
}

static bool read_stored(struct object_store *store, const char *id, struct buf *object)
{
    for (size_t i = 0; i < store->pack_count; i++) {
        const struct pack pack = {
            .bytes = store->packs[i].data.bytes,
            .size = store->packs[i].data.size,
            .id_size = store->pushed.id_size,
            .find = find_stored,
            .context = &store->packs[i],
            .trees = true,
        };
        if (read_packed(store, &pack, id, object))
            return true;
    }
    return false;
}

static bool read_loose(struct object_store *store, const char *id, struct buf *object)
{
    AUTO_FREE char *path = xasprintf("%.2s/%s", id, id + 2);

    for (size_t i = 0; i < JUDGE_FOLDERS; i++) {
        const int folder = store->objects.folders[i];
        AUTO_MAPPED_FILE struct mapped_file file = {0};

        buf_clear(object);
        if (folder >= 0 && mapped_file_open_beneath(&file, folder, path) &&
            pack_inflate(file.bytes, file.size, object, &store->budget) &&
            is_genuine(store, object, id))
            return true;
    }
    return false;
}

bool object_store_read_bytes(struct object_store *store, const char *id, const char *type,
                             struct buf *out)
{
    AUTO_BUF struct buf object = {.max = PACK_OBJECT_MAX};

    if (!read_packed(store, &store->pushed, id, &object) && !read_stored(store, id, &object) &&
        !read_loose(store, id, &object))
        return false;

    struct reader input = reader_over(buf_text(&object), object.length);
    const char *size = text_after(reader_string(&input), type);
    if (!size || *size != ' ')
        return false;
    buf_add(out, input.next, input.left);
    return true;
}

char *object_store_read(struct object_store *store, const char *id, const char *type)
{
    AUTO_BUF struct buf contents = {0};

    return object_store_read_bytes(store, id, type, &contents) ? buf_take(&contents) : NULL;
}

bool object_store_is_pushed(const struct object_store *store, const char *id)
{
    return find_pushed(store, id) != 0;
}

bool object_store_has_unread(const struct object_store *store)
{
    return store->has_unread;
}
