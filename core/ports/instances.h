/* The databases that a store stands for: itself or, for a template, those that match it now. */
#pragma once

#include "core/ports/config.h"

struct instances {
    const struct store_config *items;
    size_t count;
};

#define FOR_EACH_INSTANCE(item, instances)                      \
    for (const struct store_config *(item) = (instances).items; \
         (item) < (instances).items + (instances).count; (item)++)

/* They live in `arena`. A template that matches nothing is an error, which names the store. */
bool instances_list(const struct store_config *config, struct arena *arena,
                    struct instances *instances, struct error *err);

/* For drivers: whether a name fits a template, in which only * is special. */
bool instance_name_fits(const char *template, const char *name);
