/* The catalog lines that would lift a hold, with a sentence on what they do. Each line is a whole
 * target in JSON, after "Add this target" or "Replace PLACE with". */
#pragma once

#include "core/ports/table_target.h"

struct remedy {
    const struct table_targets *targets;
    const struct table_target *target; /* that is held up */
    struct arena *arena;
};

const char *remedy_accept(const struct target *target, struct arena *arena);

/* For rows of `table` that refer by `key` to the target's. */
const char *remedy_cover(const struct remedy *remedy, const struct table *table,
                         const struct foreign_key *key);
const char *remedy_keep_referring(const struct remedy *remedy, const struct foreign_key *key,
                                  const struct table_target *retaining);

/* For the target's own rows. */
const char *remedy_keep_retained(const struct remedy *remedy, const struct table_target *retaining);
const char *remedy_others(const struct remedy *remedy);
const char *remedy_name_owner(const struct remedy *remedy);
const char *remedy_skip_shared(const struct remedy *remedy);
const char *remedy_skip_misread(const struct remedy *remedy);
const char *remedy_heir(const struct remedy *remedy, const struct table_target *heir);
