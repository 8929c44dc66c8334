/* Which program started which, for the page. Start from {0}. */
#ifndef AUDIT_EXEC_TREE_H
#define AUDIT_EXEC_TREE_H

#include "base/buf.h"
#include "base/json.h"

#define EXEC_TREE_NODES_MAX 20000

struct exec_tree {
    struct exec_tree_node *nodes; /* the first is the root, which stands for init */
    uint32_t *latest;             /* by process number */
    uint32_t count;
    int64_t left_out;
};

void exec_tree_add(struct exec_tree *tree, const cJSON *exec);
/* Appends nested HTML, opened along the paths to anything above INFO. */
void exec_tree_render(const struct exec_tree *tree, struct buf *page);
void exec_tree_free(struct exec_tree *tree);

#endif
