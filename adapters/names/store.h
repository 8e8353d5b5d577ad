/* The store for systems that hold things under names: files, objects, cache entries. A system
 * lists and removes names; whose they are is decided here, once, from the targets' patterns. */
#pragma once

#include "adapters/names/system.h"

/* The one setting of a target. */
extern const struct setting pattern_settings[];

/* For a driver's check_store. `place` gives what comes before the store's names, in such a way that
 * two stores of the same things agree. */
typedef const char *named_place(const struct store_config *config, struct arena *arena);
bool named_store_check(const struct store_config *config, enum pattern_grammar grammar,
                       named_place *place, struct error *err);

/* For a store on a server: its `url` as it is written, and any `bucket`. */
named_place named_place_on_server;

/* For a driver's open_store. `size` is that of the system's own struct. */
bool named_store_open(size_t size, const struct name_operations *system,
                      const struct store_config *config, enum access access, struct store **opened,
                      struct error *err);

/* For systems that walk a tree: whether the listing wants this name or anything below it. */
bool named_store_wants(const struct named_store *store, const struct name_listing *listing,
                       struct span name);

/* `cause` must not quote the name. */
void named_store_refused(struct named_store *store, const char *cause);
