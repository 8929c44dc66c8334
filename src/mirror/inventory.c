#include "mirror/inventory.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "mirror/draft.h"

void inventory_open(struct file_inventory *inventory)
{
    inventory->top = (struct item){
        .path = xstrdup(""),
        .name = "",
        .inventory = inventory,
        .state = {.mine.mode = S_IFDIR, .far.mode = S_IFDIR, .is_open = true},
        .is_stale = true,
    };
    inventory->watch = watch_new();
    inventory->log = inventory->log_folder = -1;
}

static void keep(void *item)
{
    (void)item;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
static void release(struct item *item)
{
    tdestroy(item->by_name, keep);
    while (item->children) {
        struct item *child = item->children;

        item->children = child->next;
        release(child);
        free(child);
    }
    free(item->path);
}

void inventory_close(struct file_inventory *inventory)
{
    release(&inventory->top);
    watch_free(inventory->watch);
    replica_close(&inventory->replica);
    fd_close(&inventory->log);
    fd_close(&inventory->log_folder);
    free(inventory->log_name);
    buf_free(&inventory->unwritten);
}

struct error *inventory_stop(struct file_inventory *inventory)
{
    static _Thread_local struct error later;

    return atomic_exchange(&inventory->is_stopped, true) ? &later : &inventory->failure;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct item *)left)->name, ((const struct item *)right)->name);
}

bool item_can_hold(const struct item *folder, const char *name)
{
    size_t depth = 0;

    for (const struct item *above = folder; above; above = above->parent)
        depth++;
    return depth <= INVENTORY_DEPTH_MAX && strlen(folder->path) + 1 + strlen(name) < PATH_MAX;
}

void inventory_stop_as_full(struct file_inventory *inventory)
{
    error_set(inventory_stop(inventory),
              "there are over %s files, or %s of paths; move some out of the folder",
              units_count(INVENTORY_ITEMS_MAX).text, units_size(INVENTORY_PATH_BYTES_MAX).text);
}

/* Our end has a quarter more, since it still knows of what the far end has shed. */
static bool has_room(struct file_inventory *inventory)
{
    const size_t quarters = inventory->is_far ? 4 : 5;

    if (inventory->count < INVENTORY_ITEMS_MAX / 4 * quarters &&
        inventory->path_bytes < INVENTORY_PATH_BYTES_MAX / 4 * quarters)
        return true;
    inventory->is_full = true;
    if (!inventory->is_far)
        inventory_stop_as_full(inventory);
    return false;
}

static bool may_hold(const struct item *folder, const char *name)
{
    const char *only = folder->parent ? NULL : folder->inventory->only;

    return !text_in(name, WORDS("", ".", "..")) && strlen(name) <= NAME_MAX &&
           !draft_is_name(name) && (!only || text_equal(name, only)) && item_can_hold(folder, name);
}

struct item *item_child(struct item *folder, const char *name, bool make)
{
    struct item *const *found =
        tfind(&(struct item){.name = name}, &folder->by_name, compare_names);

    if (found || !make || !may_hold(folder, name) || !has_room(folder->inventory))
        return found ? *found : NULL;
    struct item *item = xcalloc(1, sizeof *item);
    item->path = folder->parent ? xasprintf("%s/%s", folder->path, name) : xstrdup(name);
    item->name = path_name(item->path);
    item->inventory = folder->inventory;
    item->parent = folder;
    item->next = folder->children;
    folder->children = item;
    if (!tsearch(item, &folder->by_name, compare_names))
        alloc_fail();
    item->inventory->count++;
    item->inventory->path_bytes += strlen(item->path);
    item_mark_due(item);
    return item;
}

struct item *item_packed_refs(const struct item *branch, bool make)
{
    for (const struct item *folder = branch->parent; folder->parent; folder = folder->parent) {
        if (text_equal(folder->name, "heads") && text_equal(folder->parent->name, "refs"))
            return item_child(folder->parent->parent, "packed-refs", make);
    }
    return NULL;
}

struct item *inventory_find(struct file_inventory *inventory, const char *path, bool make)
{
    struct item *item = &inventory->top;

    for (const char *at = path; item; at++) {
        char name[NAME_MAX + 1];
        const size_t length = strcspn(at, "/");

        if (length > NAME_MAX)
            return NULL;
        *(char *)mempcpy(name, at, length) = '\0';
        item = item_child(item, name, make);
        at += length;
        if (!*at)
            break;
    }
    return item;
}

void item_mark_due(struct item *item)
{
    for (; item; item = item->parent)
        item->is_due = true;
}

void item_mark_stale(struct item *item)
{
    item->is_stale = true;
    for (item = item->parent; item; item = item->parent)
        item->has_stale = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
void item_each(struct item *folder, void (*visit)(struct item *item))
{
    for (struct item *item = folder->children; item; item = item->next) {
        visit(item);
        item_each(item, visit);
    }
}

static bool is_spent(const struct item *item)
{
    const struct item_state *state = &item->state;

    return !item->children && !item->transfer && !item->is_stale && !item->is_due &&
           !state->mine.mode && !state->far.mode && !state->base.mode && !state->pending_way;
}

bool item_prune(struct item *folder)
{
    struct file_inventory *inventory = folder->inventory;
    bool is_due = false;

    for (struct item **link = &folder->children, *item; (item = *link);) {
        if (!is_spent(item)) {
            is_due |= item->is_due;
            link = &item->next;
            continue;
        }
        *link = item->next;
        tdelete(item, &folder->by_name, compare_names);
        watch_remove(inventory->watch, item->watch_id, item);
        inventory->count--;
        inventory->path_bytes -= strlen(item->path);
        release(item);
        free(item);
    }
    return is_due;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INVENTORY_DEPTH_MAX */
static uint64_t digest(const struct item *folder)
{
    uint64_t sum = 0;

    for (const struct item *item = folder->children; item; item = item->next) {
        const struct item_state *state = &item->state;
        const uint64_t words[] = {
            text_hash(item->path), (uint64_t)state->far.size, (uint64_t)state->far.mtime,
            state->far.hash,       state->far.mode,           state->is_open,
            state->pending_way,
        };

        /* A transfer whose fate we do not know spoils the match, and so brings its receipt. */
        if (state->far.mode || state->pending_way)
            sum += version_hash(words, sizeof words, 0);
        sum += digest(item);
    }
    return sum;
}

uint64_t inventory_digest(const struct file_inventory *inventory)
{
    return digest(&inventory->top);
}
