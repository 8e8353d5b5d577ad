#include "core/erase/rank.h"

#include "core/ports/store_calls.h"

#include <strings.h>

static bool is_truths_name(const struct subject_kind *kind, const char *name)
{
    const char *table = json_string(kind->truth.json, "table");

    return table && name && strcasecmp(table, name) == 0;
}

static bool has_truths_name(const struct subject_kind *kind, const struct store *store)
{
    const struct schema *schema = store && store->targets ? store->targets->schema : NULL;

    for (size_t i = 0; schema && i < schema->table_count; i++)
        if (is_truths_name(kind, schema->tables[i].name))
            return true;
    return false;
}

enum rank store_rank(const struct store_config *config, const struct store *store)
{
    const struct catalog *catalog = config->catalog;

    if (!store_lists_keys(config))
        return RANK_UNLISTABLE;
    for (size_t i = 0; i < config->target_count; i++)
        if (target_has_keys(&config->targets[i])
            && is_truths_name(config->targets[i].kind, config->targets[i].table))
            return RANK_TRUTHS_TABLE;
    for (size_t k = 0; k < catalog->kind_count; k++)
        if (catalog_holds_truth(config, &catalog->kinds[k])
            || has_truths_name(&catalog->kinds[k], store))
            return RANK_TRUTHS_DATABASE;
    return RANK_ORDINARY;
}
