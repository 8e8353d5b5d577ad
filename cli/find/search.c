#include "cli/find/search.h"

#include "core/erase/spelling.h"
#include "core/ports/store_calls.h"

void find_give_up(struct find_search *search, const struct error *err)
{
    log_error(err);
    search->status = MAX(search->status, err->kind == ERROR_CATALOG ? STATUS_USAGE : STATUS_FAILED);
}

bool find_recall(const struct find_search *search, struct store *store,
                 const struct subject *subjects, size_t count, struct arena *arena,
                 struct find_memory *memory, struct error *err)
{
    return !search->readers.session
           || (parent_ids_load(search->readers.session, store->config, arena, &memory->kept, err)
               && spelling_search(search->readers.job_state, store, subjects, count, arena,
                                  &memory->hints, err));
}

bool find_visit(struct find_search *search, const struct store_config *config,
                reader_visitor *visit, void *context)
{
    struct instances instances = {0};
    struct error err = {0};
    bool whole = config->is_template
                     ? readers_instances(&search->readers, config, &instances, &err)
                     : readers_visit(&search->readers, config, false, visit, context, &err);

    if (!whole)
        find_give_up(search, &err);
    FOR_EACH_INSTANCE (instance, instances) {
        struct store *store = NULL;

        if (!store_open(instance, ACCESS_READ, &store, &err) || !visit(context, store, &err)) {
            find_give_up(search, &err);
            whole = false;
        }
        store_close(store);
    }
    return whole;
}
