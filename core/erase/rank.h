/* The order of the stores. */
#pragma once

#include "core/ports/store.h"

enum rank {
    RANK_UNLISTABLE, /* first, while a kill would still leave the keys elsewhere */
    RANK_ORDINARY,
    RANK_TRUTHS_DATABASE, /* last, since the account's own row may go there, under any name */
    RANK_TRUTHS_TABLE,
    RANKS
};

/* `store` may be NULL. Once it is open, its tables can show it to be a truth's database although
 * the two connect differently. */
enum rank store_rank(const struct store_config *config, const struct store *store);

/* The catalog's stores by number, children before their parents, in `arena`. */
const size_t *rank_children_first(const struct catalog *catalog, struct arena *arena);

/* Raises a store's rank to that of its children. `ranks` go by store. */
void rank_after_children(const struct store_config *config, enum rank *ranks);
