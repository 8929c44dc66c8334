#include "audit/exec_tree.h"

#include <inttypes.h>
#include <stdlib.h>

#include "audit/classify.h"
#include "audit/describe.h"
#include "audit/html.h"

enum {
    PROCESS_SLOTS = 65536,
    NOTABLE_NODES_MAX = 2000, /* kept free for what is above INFO */
    DEPTH_MAX = 24,
    TEXT_MAX = 200,
};

/* Nodes name each other by index; 0 is none, or the root. */
struct exec_tree_node {
    char *text;
    int64_t pid;
    int64_t ppid;
    enum level level;
    uint32_t parent;
    uint32_t first_child;
    uint32_t last_child;
    uint32_t next;
    uint32_t housekeeping; /* of the agent: the node that gathers its housekeeping */
    uint32_t depth;
    uint32_t below;
    bool open;
};

static uint32_t find_process(const struct exec_tree *tree, int64_t pid)
{
    const uint32_t index = tree->latest[(uint64_t)pid % PROCESS_SLOTS];

    return tree->nodes[index].pid == pid ? index : 0;
}

static uint32_t add_node(struct exec_tree *tree, struct exec_tree_node added, uint32_t parent_index)
{
    const uint32_t index = tree->count++;
    struct exec_tree_node *node = &tree->nodes[index];

    *node = added;
    if (tree->nodes[parent_index].depth == DEPTH_MAX)
        parent_index = tree->nodes[parent_index].parent;
    struct exec_tree_node *parent = &tree->nodes[parent_index];
    node->parent = parent_index;
    node->depth = parent->depth + 1;
    if (parent->last_child)
        tree->nodes[parent->last_child].next = index;
    else
        parent->first_child = index;
    parent->last_child = index;
    for (uint32_t above = parent_index; above; above = tree->nodes[above].parent) {
        tree->nodes[above].below++;
        tree->nodes[above].open |= node->level > LEVEL_INFO || tree->nodes[above].depth == 1;
    }
    return index;
}

void exec_tree_add(struct exec_tree *tree, const cJSON *exec)
{
    struct exec_tree_node node = {.pid = json_integer(exec, "pid"),
                                  .ppid = json_integer(exec, "ppid"),
                                  .level = record_level(exec)};
    struct buf text = {0};

    if (!tree->nodes) {
        tree->nodes = xcalloc(EXEC_TREE_NODES_MAX + 1, sizeof *tree->nodes);
        tree->latest = xcalloc(PROCESS_SLOTS, sizeof *tree->latest);
        tree->count = 1;
    }
    if (tree->count >= EXEC_TREE_NODES_MAX - (node.level > LEVEL_INFO ? 0U : NOTABLE_NODES_MAX)) {
        tree->left_out++;
        return;
    }
    describe_unwrapped(&text, exec);
    describe_clip(&text, 0, TEXT_MAX);
    node.text = xstrdup(buf_text(&text));
    buf_free(&text);

    uint32_t parent = find_process(tree, node.ppid);
    if (tree->nodes[parent].housekeeping && node.level == LEVEL_INFO &&
        event_is_housekeeping(exec, HOUSEKEEPING_TASK_CHILD))
        parent = tree->nodes[parent].housekeeping;
    const uint32_t index = add_node(tree, node, parent);
    tree->latest[(uint64_t)node.pid % PROCESS_SLOTS] = index;
    if (event_is_housekeeping(exec, HOUSEKEEPING_AGENT)) {
        const struct exec_tree_node housekeeping = {.text = xstrdup("(housekeeping)"),
                                                    .pid = node.pid};
        tree->nodes[index].housekeeping = add_node(tree, housekeeping, index);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_MAX */
static void render_children(const struct exec_tree *tree, uint32_t parent, struct buf *page)
{
    for (uint32_t i = tree->nodes[parent].first_child; i; i = tree->nodes[i].next) {
        const struct exec_tree_node *node = &tree->nodes[i];
        buf_add_text(page, !node->below ? "<div>"
                           : node->open ? "<details open><summary>"
                                        : "<details><summary>");
        buf_printf(page, "<small>%" PRId64 "</small> ", node->pid);
        html_add_level(page, node->level);
        html_add(page, "<code>", node->text, "</code>");
        if (node->below) {
            buf_printf(page, " <small>%" PRIu32 " below</small></summary>\n", node->below);
            render_children(tree, i, page);
        }
        buf_add_text(page, node->below ? "</details>\n" : "</div>\n");
    }
}

void exec_tree_render(const struct exec_tree *tree, struct buf *page)
{
    if (tree->nodes)
        render_children(tree, 0, page);
}

void exec_tree_free(struct exec_tree *tree)
{
    for (uint32_t i = 0; i < tree->count; i++)
        free(tree->nodes[i].text);
    free(tree->nodes);
    free(tree->latest);
    *tree = (struct exec_tree){0};
}
