/* Finding a batch's entries among a system's names. Private to this folder. */
#pragma once

#include "adapters/names/system.h"

/* A pass over the entries that the targets hold for a batch. Set the first two members and any of
 * those that say what to do. */
struct name_search {
    struct named_store *store;
    const struct batch *batch;

    struct tally *tally;
    export_visitor *visit;
    void *context;
    bool removes;
    struct bits *misled;  /* takes the places of those whose value leads to a wrong thing */
    struct bits *on_hold; /* and of those with an entry that is also the `held` batch's */

    const struct target *target;
    const struct span *sought; /* set while one spelling or value is being looked up */
    size_t counted;            /* the tally's size before this target */
    struct set seen;
    bool changed;
};

/* Through all the targets, or just the search's `target`. */
bool names_search(struct name_search *search, struct error *err);
bool names_search_target(struct name_search *search, struct error *err);

struct value span_value(struct span span);

/* For a target with keys: whether another's pattern has the better claim to the name, and what
 * stands in the key's place. */
bool names_yield(const struct named_store *store, size_t target, struct span name);
bool names_read_key(const struct named_store *store, size_t target, const struct named_entry *entry,
                    struct span *key);

/* What all its names start with; given a `key`, all that have this spelling or value. */
char *names_prefix(const struct named_store *store, const struct target *target, const char *key,
                   struct arena *arena);
