#include "core/erase/rank.h"

#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

static bool has_truths_name(const struct subject_kind *kind, const struct store *store)
{
    const struct schema *schema =
        store && store->targets && !store->config->instance ? store->targets->schema : NULL;

    for (size_t i = 0; schema && i < schema->table_count; i++)
        if (kind_has_table(kind, schema->tables[i].name))
            return true;
    return false;
}

enum rank store_rank(const struct store_config *config, const struct store *store)
{
    const struct catalog *catalog = config->catalog;

    if (!store_lists_keys(config))
        return RANK_UNLISTABLE;
    for (size_t i = 0; i < config->target_count; i++)
        if (target_has_keys(&config->targets[i]) && config->targets[i].action != ACTION_LOOKUP
            && kind_has_table(config->targets[i].kind, config->targets[i].table))
            return RANK_TRUTHS_TABLE;
    for (size_t k = 0; k < catalog->kind_count; k++)
        if (catalog_holds_truth(config, &catalog->kinds[k])
            || has_truths_name(&catalog->kinds[k], store))
            return RANK_TRUTHS_DATABASE;
    return RANK_ORDINARY;
}

const size_t *rank_children_first(const struct catalog *catalog, struct arena *arena)
{
    size_t *order = ARENA_NEW(arena, size_t, catalog->store_count);

    for (size_t descendants = 0, count = 0; count < catalog->store_count; descendants++)
        for (size_t s = 0; s < catalog->store_count; s++)
            if (catalog->stores[s].descendant_count == descendants)
                order[count++] = s;
    return order;
}

void rank_after_children(const struct store_config *config, enum rank *ranks)
{
    const struct catalog *catalog = config->catalog;

    for (size_t s = 0; config->descendant_count && s < catalog->store_count; s++)
        if (store_descends(&catalog->stores[s], config))
            ranks[config->number] = MAX(ranks[config->number], ranks[s]);
}
