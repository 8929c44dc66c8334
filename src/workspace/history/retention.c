#include "workspace/retention.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/path.h"
#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "workspace/copies.h"
#include "workspace/history/heads.h"
#include "workspace/history/summary.h"
#include "workspace/stored.h"

/* A history, or a private copy with the history of its last session. */
struct retained {
    char *folder;
    char *session;
    char *state;
    bool is_copy;
    int64_t used;
    int64_t size;
};

struct inventory {
    struct heads heads;
    struct retained *items;
    size_t count;
    int64_t size;
};

static void add_item(struct inventory *inventory, struct retained item)
{
    item.size = stored_size(item.folder);
    inventory->size += item.size;
    inventory->items = xreallocarray(inventory->items, inventory->count + 1, sizeof item);
    inventory->items[inventory->count++] = item;
}

static int oldest_first(const void *left_item, const void *right_item)
{
    const struct retained *left = left_item, *right = right_item;

    return (left->used > right->used) - (left->used < right->used);
}

static void take_inventory(struct inventory *inventory)
{
    AUTO_STRV struct strv states = {0};

    heads_projects(&states);
    STRV_FOREACH(state, &states) {
        size_t count = 0;
        AUTO_FREE struct copy_info *copies = copies_list(state, &count);

        heads_add(&inventory->heads, state);
        for (size_t i = 0; i < count; i++)
            add_item(inventory,
                     (struct retained){xstrdup(copies[i].folder), xstrdup(copies[i].session),
                                       xstrdup(state), true, .used = copies[i].used});
    }
    for (size_t i = 0; i < inventory->heads.count; i++) {
        const struct history_head *head = &inventory->heads.items[i];
        const char *state = head->options.state, *id = head->options.id;

        add_item(inventory, (struct retained){xasprintf("%s/" HISTORY_FOLDER "/%s", state, id),
                                              xstrdup(id), xstrdup(state), .used = head->written});
    }
    if (inventory->count > 0)
        qsort(inventory->items, inventory->count, sizeof *inventory->items, oldest_first);
}

/* The copies are looked at anew, as measuring takes long enough for a session to come and go. */
static const char *reason_in_copies(const struct retained *item)
{
    size_t count = 0;
    AUTO_FREE struct copy_info *copies = copies_list(item->state, &count);

    for (size_t i = 0; i < count; i++) {
        const bool same_session = text_equal(copies[i].session, item->session);

        if (item->is_copy ? !text_equal(copies[i].folder, item->folder) : !same_session)
            continue;
        if (copies[i].live || !same_session)
            return "it is in use";
        if (copies[i].unfinished)
            return "it may have work that has not reached your folder";
    }
    return NULL;
}

static const char *reason_in_history(const struct heads *heads, const struct retained *item)
{
    for (size_t i = 0; i < heads->count; i++) {
        const struct history_options *options = &heads->items[i].options;
        AUTO_REPLICA struct replica user = {0};
        struct error error = {0};

        if (!text_equal(options->id, item->session))
            continue;
        struct history *history = history_load(options->state, options->id, &error);
        if (!history)
            return error.code == ENOENT ? NULL : "this claude-sandbox cannot read its history";
        const bool has_root = heads_open_root(&heads->items[i], &user, &error) == 0;
        const bool is_pending = history_has_pending(history, has_root ? &user : NULL);
        history_close(history);
        return is_pending ? "it holds changes, to `claude-sandbox apply` or `undo`" : NULL;
    }
    return NULL;
}

static int remove_item(const struct retained *item, struct error *error)
{
    if (item->is_copy)
        return copies_remove(item->folder, error);
    return stored_remove(item->folder) < 0 ? error_errno(error, "cannot remove %s", item->folder)
                                           : 0;
}

bool retention_prune(const struct retention *retention, bool dry_run)
{
    const char *verb = dry_run ? "would remove" : "removed";
    struct inventory inventory = {0};
    int64_t freed = 0;
    size_t removed = 0;
    bool succeeded = true;
    struct error error;

    take_inventory(&inventory);
    for (size_t i = 0; i < inventory.count; i++) {
        const struct retained *item = &inventory.items[i];
        const char *kind = item->is_copy ? "private copy" : "history";

        if (time(NULL) - item->used < retention->age_max &&
            inventory.size - freed <= retention->size_max)
            continue;
        AUTO_FREE char *id = text_escaped(item->session);
        const char *reason = reason_in_copies(item);
        if (reason || (reason = reason_in_history(&inventory.heads, item)) != NULL) {
            printf("kept the %s of %s: %s\n", kind, id, reason);
        } else if (!dry_run && remove_item(item, &error) < 0) {
            say("%s", error.text);
            succeeded = false;
        } else {
            printf("%s the %s of %s (%s)\n", verb, kind, id, units_size(item->size).text);
            freed += item->size;
            removed++;
        }
    }
    if (inventory.count > 0)
        printf("%s %zu of %zu histories and private copies: %s freed, %s kept\n", verb, removed,
               inventory.count, units_size(freed).text, units_size(inventory.size - freed).text);
    for (size_t i = 0; i < inventory.count; i++) {
        alloc_free(inventory.items[i].folder);
        alloc_free(inventory.items[i].session);
        alloc_free(inventory.items[i].state);
    }
    alloc_free(inventory.items);
    heads_free(&inventory.heads);
    return succeeded;
}

void retention_list_projects(struct strv *roots)
{
    AUTO_STRV struct strv states = {0};

    heads_projects(&states);
    STRV_FOREACH(state, &states) {
        AUTO_HEADS struct heads heads = {0};

        heads_add(&heads, state);
        if (heads.count > 0)
            strv_add(roots, heads.items[0].options.root);
    }
}
