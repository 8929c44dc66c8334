/* Which program started which, for the page. Start from {0}. */
#ifndef AUDIT_TREE_H
#define AUDIT_TREE_H

#include "base/buf.h"
#include "base/json.h"

#define TREE_NODES_MAX 20000

struct tree {
    struct tree_node *nodes; /* the first is the root, which stands for init */
    uint32_t *latest;        /* by process number */
    uint32_t count;
    int64_t left_out;
};

void tree_add(struct tree *tree, const cJSON *exec);
/* Appends nested HTML, opened along the paths to anything above INFO. */
void tree_render(const struct tree *tree, struct buf *page);
void tree_free(struct tree *tree);

#endif
