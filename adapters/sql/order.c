#include "adapters/sql/order.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* How much a child needs to go before a parent. */
enum need {
    NEED_NONE,
    NEED_CHECKS, /* for the sake of a constraint or a `where` */
    NEED_LINK,   /* its rows or its new values are found by what the parent's change may clear */
};

struct node {
    struct sql_step step;
    size_t rank; /* within its group */
    size_t visited;
    size_t lowest;
    bool stacked;
    struct node *below;
};

struct graph {
    struct node *nodes;
    size_t count;
    unsigned char *needs; /* [child * count + parent] */
    enum need least;
    size_t clock;
    struct node *stack;
};

static enum need need_of(const struct schema *schema, const struct table_target *child,
                         const struct table *parent)
{
    const struct target *target = child->target;
    enum need need = NEED_NONE;

    if (parent != child->table && text_mentions(target->where, parent->name))
        need = NEED_CHECKS;
    for (size_t i = 0; i < child->change_count; i++)
        if (parent != child->table && text_mentions(child->changes[i].expression, parent->name))
            return NEED_LINK;
    if (target->via_table && schema_table(schema, target->via_schema, target->via_table) == parent)
        return NEED_LINK;
    for (size_t i = 0; i < child->table->foreign_key_count; i++) {
        const struct foreign_key *key = &child->table->foreign_keys[i];

        if (!key->parent || !schema_related(key->parent, parent))
            continue;
        need = NEED_CHECKS;
        if (table_target_deletes(child) && table_target_refers_by(schema, child, key))
            return NEED_LINK;
    }
    return need;
}

/* Tarjan's algorithm, which finishes a parent's children, and so numbers their groups, first. */
static void visit(struct graph *graph, size_t parent)
{
    struct node *node = &graph->nodes[parent];

    node->visited = node->lowest = ++graph->clock;
    node->stacked = true;
    node->below = graph->stack;
    graph->stack = node;
    for (size_t i = 0; i < graph->count; i++) {
        const struct node *child = &graph->nodes[i];

        if (graph->needs[i * graph->count + parent] < graph->least)
            continue;
        if (!child->visited)
            visit(graph, i);
        if (child->stacked)
            node->lowest = MIN(node->lowest, child->lowest);
    }
    if (node->lowest != node->visited)
        return;
    graph->clock++;
    while (node->stacked) {
        graph->stack->step.group = graph->clock;
        graph->stack->stacked = false;
        graph->stack = graph->stack->below;
    }
}

/* Tables with triggers lead, so that what those write into other targets is erased too. */
static void find_groups(struct graph *graph, enum need least)
{
    graph->least = least;
    for (size_t i = 0; i < graph->count; i++) {
        graph->nodes[i].rank = graph->nodes[i].step.group;
        graph->nodes[i].visited = 0;
    }
    for (size_t i = 0; i < graph->count; i++)
        if (!graph->nodes[i].visited && graph->nodes[i].step.table->trigger_count)
            visit(graph, i);
    for (size_t i = 0; i < graph->count; i++)
        if (!graph->nodes[i].visited)
            visit(graph, i);
}

static int compare_nodes(const void *a_node, const void *b_node)
{
    const struct node *a = a_node;
    const struct node *b = b_node;

    if (a->step.group != b->step.group)
        return a->step.group < b->step.group ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static size_t node_of(struct graph *graph, const struct table *table)
{
    size_t i = 0;

    while (i < graph->count && graph->nodes[i].step.table != table)
        i++;
    if (i == graph->count)
        graph->nodes[graph->count++].step.table = table;
    return i;
}

size_t sql_order(const struct table_targets *targets, struct arena *arena, struct sql_step **steps)
{
    struct graph graph = {.nodes = ARENA_NEW(arena, struct node, targets->count)};

    FOR_EACH_TARGET (target, targets)
        node_of(&graph, target->table);
    graph.needs = ARENA_NEW(arena, unsigned char, (graph.count * graph.count));
    FOR_EACH_TARGET (target, targets) {
        const size_t child = node_of(&graph, target->table);
        unsigned char *needs = &graph.needs[child * graph.count];

        for (size_t i = 0; i < graph.count; i++) {
            const enum need need = need_of(targets->schema, target, graph.nodes[i].step.table);

            needs[i] = MAX(needs[i], (unsigned char)need);
        }
        graph.nodes[child].step.refers_to_itself = needs[child] != NEED_NONE;
    }
    find_groups(&graph, NEED_LINK);
    find_groups(&graph, NEED_CHECKS);
    qsort(graph.nodes, graph.count, sizeof *graph.nodes, compare_nodes);
    *steps = ARENA_NEW(arena, struct sql_step, graph.count);
    for (size_t i = 0; i < graph.count; i++)
        (*steps)[i] = graph.nodes[i].step;
    return graph.count;
}
