#include "core/discover/sampler.h"

#include "base/text.h"
#include "core/ports/store_calls.h"

#include <string.h>

/* A type's name may hold its schema's, so only its class counts. */
void shape_add(struct buffer *shape, const struct table *table)
{
    if (table->derived)
        return;
    buffer_printf(shape, "%s %d %zu\n", table->name, table->view, table->trigger_count);
    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++)
        buffer_printf(shape, " %s %d %d %zu\n", column->name, (int)column->holds, column->not_null,
                      column->primary);
    for (const struct foreign_key *key = table->foreign_keys;
         key < table->foreign_keys + table->foreign_key_count; key++)
        buffer_printf(shape, " %s>%s %d\n", key->columns[0], key->parent ? key->parent->name : "",
                      (int)key->on_delete);
}

struct hash shape_of(const struct schema *schema)
{
    SCOPED(buffer) shape = {0};

    for (size_t i = 0; schema && i < schema->table_count; i++)
        if (schema->tables[i].visible)
            shape_add(&shape, &schema->tables[i]);
    return hash_sha256(buffer_text(&shape), shape.size);
}

bool sampler_picks(size_t place, size_t count)
{
    for (size_t i = 0; i < SAMPLED_INSTANCES; i++)
        if (place == i * (count - 1) / (SAMPLED_INSTANCES - 1))
            return true;
    return false;
}

static void choose_commonest(struct sampler *sampler, const struct schema *const *schemas)
{
    struct hash shapes[SAMPLED_INSTANCES] = {0};
    size_t most = 0;

    for (size_t i = 0; sampler->count > 1 && i < sampler->count; i++)
        shapes[i] = shape_of(schemas[i]);
    for (size_t i = 0; i < sampler->count; i++) {
        size_t alike = 0;

        for (size_t k = 0; k < sampler->count; k++)
            alike += memcmp(shapes[i].bytes, shapes[k].bytes, sizeof shapes[i].bytes) == 0;
        if (alike > most) {
            most = alike;
            sampler->store = sampler->opened[i];
            sampler->schema = schemas[i];
        }
    }
}

bool sampler_open(struct sampler *sampler, const struct store_config *config, struct error *err)
{
    const struct schema *schemas[SAMPLED_INSTANCES] = {0};
    struct instances instances = {0};

    *sampler = (struct sampler){0};
    if (!instances_list(config, &sampler->arena, &instances, err))
        return false;
    for (size_t i = 0; i < instances.count && sampler->count < SAMPLED_INSTANCES; i++) {
        struct store *store = NULL;

        if (!sampler_picks(i, instances.count))
            continue;
        if (store_connect(&instances.items[i], ACCESS_READ, &store, err)
            && store_describe(store, &schemas[sampler->count], err))
            sampler->opened[sampler->count++] = store;
        else
            store_close(store);
    }
    sampler->partial = sampler->count < instances.count;
    choose_commonest(sampler, schemas);
    return sampler->count > 0;
}

void sampler_close(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->count; i++)
        store_close(sampler->opened[i]);
    arena_free(&sampler->arena);
    *sampler = (struct sampler){0};
}

bool sampler_read(const struct sampler *sampler, const struct table *table,
                  const struct column *column, size_t limit, struct arena *arena,
                  struct values *values, struct error *err)
{
    const char *own = sampler->store->config->instance;
    struct values parts[SAMPLED_INSTANCES + 1] = {0};
    SCOPED(set) seen = {0};
    struct error ignored;

    if (!store_sample(sampler->store, table, column, limit, arena, own ? parts : values, err))
        return false;
    if (!own)
        return true;
    for (size_t i = 0; i < sampler->count; i++) {
        const char *instance = sampler->opened[i]->config->instance;
        struct table there = *table;

        there.schema = text_equal(table->schema, own) ? instance : table->schema;
        if (text_equal(instance, own)
            || !store_sample(sampler->opened[i], &there, column, limit, arena, &parts[i + 1],
                             &ignored))
            parts[i + 1].count = 0;
    }
    *values = (struct values){ARENA_NEW(arena, struct value, limit), 0};
    for (size_t turn = 0; turn < limit; turn++)
        for (size_t i = 0; i < LENGTH(parts) && values->count < limit; i++)
            if (turn < parts[i].count && value_set_add(&seen, parts[i].items[turn]))
                values->items[values->count++] = parts[i].items[turn];
    return true;
}
