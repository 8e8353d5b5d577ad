/* A target with its names looked up in a schema, and what its settings mean for the rows there. */
#pragma once

#include "core/ports/config.h"
#include "core/ports/schema.h"

struct column_change {
    const struct column *column;
    struct value value;
    const char *expression; /* SQL, in place of the value */
    bool edits;             /* takes the key out of the column's JSON, and leaves the rest */
};

/* Whether it gives NULL to a column that cannot take it. */
bool column_change_is_refused(const struct column_change *change);

struct table_target {
    const struct target *target;
    const struct table *table;
    const struct column *column; /* the first of `columns` */
    const struct column **columns;
    const struct table *via_table;
    const struct column *via_column; /* likewise */
    const struct column **via_columns;
    struct column_change *changes; /* what an update assigns, the key included */
    size_t change_count;
    /* By kind: the truth's column, if this is its very table. Such a row names its own account. */
    const struct column **accounts;
};

/* All the targets of one store, by index. */
struct table_targets {
    const struct schema *schema;
    struct table_target *items;
    size_t count;
};

#define FOR_EACH_TARGET(item, targets)                         \
    for (const struct table_target *(item) = (targets)->items; \
         (item) < (targets)->items + (targets)->count; (item)++)

/* Whatever the schema lacks is NULL. */
struct table_target table_target_find(const struct schema *schema, const struct target *target,
                                      struct arena *arena);

bool table_target_has_accounts(const struct table_target *target);
bool table_target_deletes(const struct table_target *target);
bool table_target_updates(const struct table_target *target);
bool table_target_changes(const struct table_target *target); /* one of those two */
bool table_target_retains(const struct table_target *target);
bool table_target_destroys(const struct table_target *target); /* deletes or overwrites */
bool table_target_assigns(const struct table_target *target, const struct column *column);

bool table_target_reads(const struct table_target *target, const struct column *column);

/* Whether the engine's own equality finds just the parent that a `via` target's value means. */
bool table_target_joins_plainly(const struct table_target *child);

/* Whether applying `changer` takes away the value by which `target` finds a row. */
bool table_target_overwrites(const struct table_target *changer, const struct table_target *target);

/* If an expression gives the column a key, the row has an heir: this is the target by which the
 * heir will own it. Otherwise NULL. */
const struct table_target *table_target_heir(const struct table_targets *targets,
                                             const struct table_target *target,
                                             const struct column_change *change);

bool table_target_bequeaths(const struct table_targets *targets, const struct table_target *target);

/* A row that several targets match is counted for the first that deletes it or, failing that, the
 * first that updates it. Retained rows are counted apart. */
bool table_target_precedes(const struct table_target *other, const struct table_target *target);

/* Whether the target takes something from rows that may be someone else's. Unlinking takes nothing
 * from a row's owner, nor does a list from its members, unless the row's children go. */
bool table_target_reaches_others(const struct table_targets *targets,
                                 const struct table_target *target);

/* Whether the column of `keyed` can show that a row met by `reaching` has another owner. */
bool table_target_names_owner(const struct table_target *keyed,
                              const struct table_target *reaching);

/* Whether a column of the target is one of the foreign key's, which starts in the target's table.
 */
bool table_target_refers_by(const struct schema *schema, const struct table_target *target,
                            const struct foreign_key *key);

/* Whether the target's rows no longer refer to their parent once it has been applied. */
bool table_target_clears(const struct schema *schema, const struct table_target *target,
                         const struct foreign_key *key);

/* The table under whose name the catalog lists these rows: itself, unless an ancestor is listed. */
const struct table *table_targets_listing(const struct table_targets *targets,
                                          const struct table *table);
