/* How the stores of a catalog lie to each other. */
#include "core/discover/coverage.h"

#include "core/ports/pointer.h"

/* Its instances are schemas of one database, and not databases. */
static bool has_schemas(const struct store_config *config)
{
    return config->is_template && !config->driver->instance_setting;
}

static const char *template_of(const struct store_config *config)
{
    return settings_text(&config->settings, config->driver->template_setting);
}

static bool in_one_database(const struct store_config *a, const struct store_config *b)
{
    return a->driver == b->driver && catalog_same_database(a->driver, &a->settings, &b->settings);
}

bool coverage_shares_tables(const struct store_config *own, const struct store_config *other)
{
    if (other->number == own->number)
        return true;
    if (!other->is_template)
        return !has_schemas(own) && in_one_database(own, other);
    return own->instance && own->driver == other->driver
           && instance_name_fits(template_of(other), own->instance)
           && (!has_schemas(own) || in_one_database(own, other));
}

struct values coverage_templates(const struct store_config *config, struct arena *arena)
{
    const struct catalog *catalog = config->catalog;
    struct values templates = {0};

    for (const struct store_config *store = catalog->stores;
         !config->is_template && store < catalog->stores + catalog->store_count; store++)
        if (has_schemas(store) && in_one_database(config, store))
            *ARENA_PUSH(arena, templates.items, templates.count) = value_text(template_of(store));
    return templates;
}

const char *coverage_template_for(struct values templates, const struct table *table)
{
    for (size_t i = 0; table->schema && i < templates.count; i++)
        if (instance_name_fits(templates.items[i].bytes, table->schema))
            return templates.items[i].bytes;
    return NULL;
}

struct survey_order {
    const struct store_config **items;
    size_t count;
    bool *placed;
};

static void place(struct survey_order *order, const struct store_config *store)
{
    const struct catalog *catalog = store->catalog;

    if (order->placed[store->number])
        return;
    order->placed[store->number] = true;
    for (size_t i = 0; store->ancestors && i < catalog->store_count; i++)
        if (store_descends(store, &catalog->stores[i]))
            place(order, &catalog->stores[i]);
    order->items[order->count++] = store;
}

const struct store_config **coverage_order(const struct catalog *catalog, struct arena *arena)
{
    struct survey_order order = {
        ARENA_NEW(arena, const struct store_config *, catalog->store_count), 0,
        ARENA_NEW(arena, bool, catalog->store_count)};

    for (size_t i = 0; i < catalog->store_count; i++)
        for (size_t k = 0; k < catalog->kind_count; k++)
            if (!catalog->stores[i].is_template
                && catalog_holds_truth(&catalog->stores[i], &catalog->kinds[k]))
                place(&order, &catalog->stores[i]);
    for (size_t i = 0; i < catalog->store_count; i++)
        place(&order, &catalog->stores[i]);
    return order.items;
}
