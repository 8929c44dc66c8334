#include "workspace/sync/archive.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"

#define FNV_PRIME 0x100000001b3U

enum {
    TABLE_SIZE_MIN = 1024
};

/* Seeded, since the sandbox chooses the names. */
static struct node **bucket_of(const struct archive *archive, const struct node *parent,
                               const char *name)
{
    uint64_t hash = archive->seed ^ (uintptr_t)parent;

    for (; *name; name++) {
        hash = (hash ^ (unsigned char)*name) * FNV_PRIME;
        hash ^= hash >> 29;
    }
    return &archive->table[hash & (archive->table_size - 1)];
}

static void enter(const struct archive *archive, struct node *node)
{
    struct node **bucket = bucket_of(archive, node->parent, node->name);

    node->chain = *bucket;
    *bucket = node;
}

static void resize(struct archive *archive, size_t size)
{
    free(archive->table);
    archive->table = xcalloc(size, sizeof(struct node *));
    archive->table_size = size;
    for (struct node *node = archive->root; (node = node_next(node, archive->root));)
        enter(archive, node);
}

void archive_init(struct archive *archive)
{
    *archive = (struct archive){
        .root = xcalloc(1, sizeof(struct node) + 1),
        .seed = text_hash(digest_random(16).hex),
        .fd = -1,
    };
    resize(archive, TABLE_SIZE_MIN);
}

void archive_free(struct archive *archive)
{
    if (!archive->root)
        return;
    for (struct node *node = node_next_upwards(NULL, archive->root), *next; node; node = next) {
        next = node_next_upwards(node, archive->root);
        free(node->watch);
        free(node);
    }
    free(archive->table);
    free(archive->path);
    buf_free(&archive->unwritten);
    fd_close(&archive->fd);
    *archive = (struct archive){0};
}

struct node *archive_child(struct archive *archive, struct node *parent, const char *name, bool add)
{
    struct node *node = *bucket_of(archive, parent, name);

    while (node && (node->parent != parent || strcmp(node->name, name) != 0))
        node = node->chain;
    if (node || !add || archive->count >= ARCHIVE_NODES_MAX)
        return node;
    if (++archive->count > archive->table_size)
        resize(archive, archive->table_size * 4);

    const size_t size = strlen(name) + 1;
    node = xcalloc(1, sizeof *node + size);
    memcpy(node->name, name, size);
    node->parent = parent;
    node->sibling = parent->children;
    if (node->sibling)
        node->sibling->previous = node;
    parent->children = node;
    enter(archive, node);
    return node;
}

struct node *archive_find(struct archive *archive, const char *path, bool add)
{
    struct node *node = archive->root;

    for (size_t depth = 0; node && *path; depth++) {
        const size_t length = strcspn(path, "/");
        char name[NAME_MAX + 1];

        if (length == 0 || length > NAME_MAX || depth > ARCHIVE_DEPTH_MAX)
            return NULL;
        *(char *)mempcpy(name, path, length) = '\0';
        node = archive_child(archive, node, name, add);
        path += length + (path[length] == '/');
    }
    return node;
}

static void remove_leaf(struct archive *archive, struct node *node)
{
    struct node **link = bucket_of(archive, node->parent, node->name);

    while (*link != node)
        link = &(*link)->chain;
    *link = node->chain;
    *(node->previous ? &node->previous->sibling : &node->parent->children) = node->sibling;
    if (node->sibling)
        node->sibling->previous = node->previous;
    if (archive->on_remove)
        archive->on_remove(node);
    archive->count--;
    free(node);
}

void archive_remove(struct archive *archive, struct node *node)
{
    for (struct node *leaf = node_next_upwards(NULL, node), *next; leaf; leaf = next) {
        next = node_next_upwards(leaf, node);
        remove_leaf(archive, leaf);
    }
}

char *node_path(const struct node *node)
{
    size_t size = 0;

    for (const struct node *step = node; step->parent; step = step->parent)
        size += strlen(step->name) + 1;
    char *path = xcalloc(size + 1, 1), *end = path + size;
    for (const struct node *step = node; step->parent; step = step->parent) {
        const size_t length = strlen(step->name);

        *--end = step == node ? '\0' : '/';
        end = memcpy(end - length, step->name, length);
    }
    return path;
}

void node_mark(struct node *node, enum node_flag mark)
{
    node->flags |= (uint16_t)mark;
    for (node = node->parent; node; node = node->parent)
        node->flags |= (uint16_t)(mark << 1);
}

bool node_is_below(const struct node *node, enum node_flag flag)
{
    for (node = node->parent; node; node = node->parent) {
        if (node->flags & flag)
            return true;
    }
    return false;
}

bool node_has_base(const struct node *node)
{
    return node->base[SIDE_USER].mode || node->base[SIDE_SANDBOX].mode;
}

bool node_is_left_over(const struct node *node)
{
    const mode_t user = node->base[SIDE_USER].mode, sandbox = node->base[SIDE_SANDBOX].mode;

    return !node->children && !user != !sandbox && S_ISDIR(user | sandbox) &&
           !node_is_below(node, NODE_OVERLAY);
}

bool node_is_users_name(const struct node *node)
{
    /* An overlay is not listed, and has nothing to hide. */
    return !node->parent || (node->flags & NODE_LISTED) || node->base[SIDE_USER].mode ||
           node_is_below(node, NODE_OVERLAY);
}

struct node *node_next(const struct node *node, const struct node *top)
{
    if (node->children)
        return node->children;
    while (node != top && !node->sibling)
        node = node->parent;
    return node == top ? NULL : node->sibling;
}

struct node *node_next_upwards(const struct node *node, struct node *top)
{
    if (node == top)
        return NULL;
    if (node && !node->sibling)
        return node->parent;
    struct node *next = node ? node->sibling : top;
    while (next->children)
        next = next->children;
    return next;
}
