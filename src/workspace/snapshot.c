#include "workspace/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define NANOSECONDS 1000000000

int64_t item_change_time(const struct stat *status)
{
    return (int64_t)status->st_ctim.tv_sec * NANOSECONDS + status->st_ctim.tv_nsec;
}

int64_t item_time_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

static bool read_contents(struct item *item, const struct tree *tree, int handle)
{
    if (S_ISLNK(item->mode)) {
        char target[PATH_MAX];
        const ssize_t length = readlinkat(handle, "", target, sizeof target);
        if (length > 0)
            buf_add(&item->data, target, (size_t)length);
        return length > 0 && !item->data.overflowed;
    }
    AUTO_CLOSE int fd = S_ISREG(item->mode) ? tree_open(tree, item->path, O_RDONLY) : -1;
    return fd >= 0 && fd_read_all(fd, &item->data) == 0;
}

bool item_read(struct item *item, const struct tree *tree, const char *path, size_t size_max)
{
    AUTO_CLOSE int handle = tree_open(tree, path, O_PATH | O_NOFOLLOW);
    struct statx status;

    if (handle < 0 ||
        statx(handle, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return false;
    *item = (struct item){
        .path = xstrdup(path),
        .mode = status.stx_mode,
        .id = {.inode = status.stx_ino},
        .changed_at = status.stx_ctime.tv_sec * NANOSECONDS + status.stx_ctime.tv_nsec,
        .data = {.max = size_max},
    };
    if (status.stx_mask & STATX_BTIME)
        item->id.born_at = status.stx_btime.tv_sec * NANOSECONDS + status.stx_btime.tv_nsec;
    item->whole = size_max > 0 && status.stx_size <= size_max && read_contents(item, tree, handle);
    if (!item->whole)
        buf_free(&item->data);
    return true;
}

bool file_id_equal(struct file_id left, struct file_id right)
{
    return left.inode == right.inode && left.born_at == right.born_at;
}

bool item_same(const struct item *left, const struct item *right)
{
    if (!left || !right || ((left->mode ^ right->mode) & (S_IFMT | S_IXUSR)))
        return false;
    if (!left->whole || !right->whole)
        return file_id_equal(left->id, right->id) && left->changed_at == right->changed_at;
    return left->data.length == right->data.length &&
           memcmp(buf_text(&left->data), buf_text(&right->data), left->data.length) == 0;
}

static int write_draft(const struct item *item, int folder, const char *draft)
{
    if (S_ISLNK(item->mode))
        return symlinkat(buf_text(&item->data), folder, draft);
    AUTO_CLOSE int fd = file_open_beneath(folder, draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
    if (fd < 0 || fd_write_all(fd, buf_text(&item->data), item->data.length) < 0 ||
        fchmod(fd, item->mode & ACCESSPERMS) < 0)
        return -1;
    return fsync(fd);
}

int item_write(const struct item *item, const struct tree *tree)
{
    AUTO_FREE char *parent = path_parent(item->path);
    AUTO_FREE char *draft = xasprintf(".%s.sample", digest_random(16).hex); /* never a hook */
    AUTO_CLOSE int folder = tree_make_folder(tree, parent);

    if (folder < 0)
        return -1;
    if (write_draft(item, folder, draft) == 0 && tree_hand_over(folder, draft) == 0 &&
        renameat(folder, draft, folder, path_name(item->path)) == 0)
        return fd_sync_folder(folder);
    unlinkat(folder, draft, 0);
    return -1;
}

void item_free(struct item *item)
{
    free(item->path);
    buf_free(&item->data);
    *item = (struct item){0};
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct item *)left)->path, ((const struct item *)right)->path);
}

static int compare_to_path(const void *path, const void *item)
{
    return strcmp(path, ((const struct item *)item)->path);
}

struct item *snapshot_find(const struct snapshot *snapshot, const char *path)
{
    struct item *const *found = tfind(path, &snapshot->by_path, compare_to_path);

    return found ? *found : NULL;
}

static void add_item(struct snapshot *snapshot, const struct item *item)
{
    struct item *slot = xcalloc(1, sizeof *slot);

    *slot = *item;
    if (!tsearch(slot, &snapshot->by_path, compare_paths))
        alloc_fail();
    if (snapshot->count == snapshot->capacity) {
        snapshot->capacity = 2 * snapshot->capacity + 8;
        snapshot->items = xreallocarray(snapshot->items, snapshot->capacity, sizeof(struct item *));
    }
    snapshot->items[snapshot->count++] = slot;
}

void snapshot_put(struct snapshot *snapshot, const struct item *item)
{
    struct item copy = *item;
    struct item *slot = snapshot_find(snapshot, item->path);

    copy.path = xstrdup(item->path);
    copy.data = (struct buf){0};
    if (item->data.length > 0)
        buf_add(&copy.data, item->data.data, item->data.length);
    if (slot) {
        item_free(slot);
        *slot = copy;
    } else {
        add_item(snapshot, &copy);
    }
}

static void destroy_item(void *item)
{
    item_free(item);
    free(item);
}

void snapshot_free(struct snapshot *snapshot)
{
    tdestroy(snapshot->by_path, destroy_item);
    free(snapshot->items);
    *snapshot = (struct snapshot){0};
}

/* As text, because a JSON number holds only 53 bits. */
static void set_number(cJSON *object, const char *key, uint64_t value)
{
    AUTO_FREE char *text = xasprintf("%" PRIu64, value);

    json_set_text(object, key, text);
}

static uint64_t get_number(const cJSON *object, const char *key)
{
    return strtoull(json_text_or(object, key, "0"), NULL, 10);
}

cJSON *snapshot_to_json(const struct snapshot *snapshot)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < snapshot->count; i++) {
        const struct item *item = snapshot->items[i];
        AUTO_FREE char *hex = xcalloc(item->data.length + 1, 2);
        cJSON *object = cJSON_CreateObject();

        text_hex(hex, buf_text(&item->data), item->data.length);
        json_set_text(object, "path", item->path);
        json_set_integer(object, "mode", item->mode);
        json_set_text(object, "data", item->whole ? hex : NULL);
        set_number(object, "inode", item->id.inode);
        set_number(object, "born", (uint64_t)item->id.born_at);
        set_number(object, "changed", (uint64_t)item->changed_at);
        set_number(object, "pin_inode", item->pinned_in.inode);
        set_number(object, "pin_born", (uint64_t)item->pinned_in.born_at);
        cJSON_AddItemToArray(array, object);
    }
    return array;
}

static int digit_value(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

void snapshot_from_json(struct snapshot *snapshot, const cJSON *array)
{
    JSON_FOREACH(object, array) {
        const char *hex = json_text(object, "data");
        AUTO_ITEM struct item item = {
            .path = xstrdup(json_text_or(object, "path", "")),
            .mode = (mode_t)json_integer(object, "mode"),
            .id = {get_number(object, "inode"), (int64_t)get_number(object, "born")},
            .changed_at = (int64_t)get_number(object, "changed"),
            .whole = hex != NULL,
            .pinned_in = {get_number(object, "pin_inode"), (int64_t)get_number(object, "pin_born")},
        };

        for (; hex && hex[0] && hex[1]; hex += 2)
            buf_add_char(&item.data, (char)(digit_value(hex[0]) * 16 + digit_value(hex[1])));
        snapshot_put(snapshot, &item);
    }
}
