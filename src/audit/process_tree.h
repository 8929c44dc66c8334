/* Which program started which, for the page. Start from {0}. */
#ifndef AUDIT_PROCESS_TREE_H
#define AUDIT_PROCESS_TREE_H

#include "base/buf.h"
#include "base/json.h"

#define PROCESS_TREE_NODES_MAX 20000

struct process_tree {
    struct process_tree_node *nodes; /* the first is the root, which stands for init */
    uint32_t *latest;                /* by process number */
    uint32_t count;
    int64_t left_out;
};

void process_tree_add(struct process_tree *tree, const cJSON *exec);
/* Appends nested HTML, opened along the paths to anything above INFO. */
void process_tree_render(const struct process_tree *tree, struct buf *page);
void process_tree_free(struct process_tree *tree);

#endif
