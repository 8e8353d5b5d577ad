#include "core/erase/readers.h"

#include "base/text.h"
#include "core/ports/connections.h"
#include "core/ports/store_calls.h"

struct store_reader *readers_get(struct store_readers *readers, const struct store_config *config)
{
    if (!readers->items)
        readers->items =
            ARENA_NEW(&readers->arena, struct store_reader, readers->catalog->store_count);
    return &readers->items[config->number];
}

bool readers_instances(struct store_readers *readers, const struct store_config *config,
                       struct instances *instances, struct error *err)
{
    struct store_reader *reader = readers_get(readers, config);
    const bool listed = reader->instances.count
                        || instances_list(&readers->catalog->stores[config->number],
                                          &readers->arena, &reader->instances, err);

    *instances = reader->instances;
    return listed;
}

void readers_give_up(struct store_readers *readers, const struct store_config *config,
                     const struct error *err)
{
    struct store_reader *reader = readers_get(readers, config);

    if (reader->failure)
        return;
    reader->failure = ARENA_NEW(&readers->arena, struct error, 1);
    *reader->failure = *err;
}

/* A handle that has failed is closed, so that the next reads the schema anew. */
static bool visit_instance(struct store_readers *readers, const struct store_config *instance,
                           reader_visitor *visit, void *context, struct error *err)
{
    struct store_reader *reader = readers_get(readers, instance);
    struct store *store = reader->store;

    reader->store = NULL;
    if (!store && !store_open(instance, ACCESS_READ, &store, err)) {
        readers_give_up(readers, instance, err);
        return false;
    }
    const bool visited = visit(context, store, err);
    if (visited && connections_allow_keeping(instance) && !reader->store)
        reader->store = store;
    else
        store_close(store);
    return visited;
}

static bool check_not_given_up(const struct store_reader *reader, struct error *err)
{
    if (reader->failure)
        *err = *reader->failure;
    return !reader->failure;
}

bool readers_visit(struct store_readers *readers, const struct store_config *config, bool afresh,
                   reader_visitor *visit, void *context, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct instances instances;

    if (!check_not_given_up(readers_get(readers, config), err)
        || !(afresh ? instances_list(&readers->catalog->stores[config->number], &arena, &instances,
                                     err)
                    : readers_instances(readers, config, &instances, err)))
        return false;
    FOR_EACH_INSTANCE (instance, instances)
        if (!visit_instance(readers, instance, visit, context, err))
            return false;
    return true;
}

bool readers_visit_one(struct store_readers *readers, const struct store_config *config,
                       const char *instance_name, reader_visitor *visit, void *context,
                       struct error *err)
{
    struct instances instances;

    if (!check_not_given_up(readers_get(readers, config), err)
        || !readers_instances(readers, config, &instances, err))
        return false;
    FOR_EACH_INSTANCE (instance, instances)
        if (text_equal(instance->instance, instance_name))
            return visit_instance(readers, instance, visit, context, err);
    return true;
}

void readers_free(struct store_readers *readers)
{
    for (size_t i = 0; readers->items && i < readers->catalog->store_count; i++)
        store_close(readers->items[i].store);
    held_subjects_free(&readers->held);
    arena_free(&readers->arena);
    readers->items = NULL;
}
