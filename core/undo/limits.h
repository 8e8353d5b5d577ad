/* What an undo cannot bring back, in sentences for `check` and `undo`. Each is added to a set, with
 * its NUL. */
#pragma once

#include "core/ports/table_target.h"

/* The store's targets as far as the schema has them. */
struct table_targets undo_targets(const struct store_config *config, const struct schema *schema,
                                  struct arena *arena);

/* Adds them as `not_restored`. */
void undo_limits_to_json(const struct set *limits, cJSON *object);

/* For a role that may erase, and not insert. */
void undo_limit_of_role(const struct store_config *config, struct set *limits);

/* The first needs only the catalog. */
void undo_limits_of_store(const struct store_config *config, struct set *limits);
void undo_limits_of_tables(const struct store_config *config, const struct table_targets *targets,
                           struct set *limits);
