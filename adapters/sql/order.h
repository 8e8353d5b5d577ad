/* The order in which tables are erased: children before parents, by `via` and by foreign key. */
#pragma once

#include "core/ports/table_target.h"

struct sql_step {
    const struct table *table;
    size_t group; /* tables that refer to each other in a cycle share it, and come together */
    bool refers_to_itself;
};

/* One step for each table that has a target. */
size_t sql_order(const struct table_targets *targets, struct arena *arena, struct sql_step **steps);
