/* A target as a line of the catalog, and the SQL that such a line may need. */
#pragma once

#include "core/ports/table_target.h"

/* As the user wrote it. */
cJSON *line_of(const struct target *target);

/* A `via` target for the foreign key, which leads from `table` to the parent target's. */
cJSON *line_following(const struct table_targets *targets, const struct table *table,
                      const struct foreign_key *key, const struct target *parent);

/* Gives the line back. A NULL value removes the setting. */
cJSON *line_set(cJSON *line, const char *name, const char *value);

/* Adds a condition to its `where`. */
cJSON *line_narrow(cJSON *line, const char *condition, struct arena *arena);

/* These free the line, and give the words that say where it goes, with the line. */
const char *line_add(cJSON *line, struct arena *arena);
const char *line_replace(const struct target *target, cJSON *line, struct arena *arena);

/* Quoted names: "schema"."table", and "table"."column". */
const char *line_table(const struct table *table, struct arena *arena);
const char *line_column(const char *table, const char *column, struct arena *arena);
