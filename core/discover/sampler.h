/* Read-only handles from which a store is sampled: its database or, for a template, a few instances
 * from all over the list. A zeroed sampler may be closed. */
#pragma once

#include "core/ports/instances.h"
#include "core/ports/store.h"

enum { SAMPLED_INSTANCES = 5 };

struct sampler {
    /* The one that stands for all: it has the commonest schema among those that are open. */
    struct store *store;
    const struct schema *schema;

    struct store *opened[SAMPLED_INSTANCES];
    size_t count;
    bool partial; /* there are instances that are not open */
    struct arena arena;
};

/* Passes over an instance that cannot be read, and fails if none can. */
bool sampler_open(struct sampler *sampler, const struct store_config *config, struct error *err);
void sampler_close(struct sampler *sampler);

/* Whether the instance at that place in the list is one of the few. */
bool sampler_picks(size_t place, size_t count);

/* Up to `limit` distinct values, taken from each database in turn. One try, and only a failure of
 * `store` counts: another instance may lack the column. */
bool sampler_read(const struct sampler *sampler, const struct table *table,
                  const struct column *column, size_t limit, struct arena *arena,
                  struct values *values, struct error *err);

/* Appends what like tables have in common, wherever they are. */
void shape_add(struct buffer *shape, const struct table *table);

/* The same for all the visible tables. */
struct hash shape_of(const struct schema *schema);
