/* `find --export`: key by key, since what may be shown depends on who asks. */
#include "cli/find/search.h"

#include "core/request/disclosure.h"

struct key_export {
    struct find_search *search;
    const struct listed_key *key;
    struct find_memory *memories; /* by store */
};

static void print_row(void *context, const struct target *target, const cJSON *row, bool whole)
{
    const struct key_export *export = context;
    cJSON *line = cJSON_CreateObject();

    json_add_integer(line, "position", (int64_t) export->key->position);
    target_to_json(target, line);
    if (!whole)
        cJSON_AddTrueToObject(line, "mention_only");
    cJSON_AddItemToObject(line, "row", cJSON_Duplicate(row, true));
    json_print(line);
}

/* An ordinary store is asked about spellings once for all the keys, and an instance for this one.
 */
static bool export_from(void *context, struct store *store, struct error *err)
{
    struct key_export *export = context;
    struct find_search *search = export->search;
    const struct key_list *list = search->list;
    const struct subject *subject = &list->subjects[export->key->subject];
    SCOPED(arena) arena = {0};
    struct find_memory passing = {0};
    struct find_memory *memory =
        store->config->instance ? &passing : &export->memories[store->config->number];
    struct following following = {&search->readers, .judges = true};
    struct batch batch;
    struct plan plan;
    struct batch_findings found = {.batch = &batch, .arena = &arena};

    if (memory == &passing ? !find_recall(search, store, subject, 1, &arena, memory, err)
                           : !memory->hints
                                 && !find_recall(search, store, list->subjects, list->subject_count,
                                                 &search->readers.arena, memory, err))
        return false;
    batch_init(&batch, store->config, subject, 1, memory->hints);
    parent_ids_attach(&memory->kept, &batch);
    const bool ok =
        follow_plan(&following, store, &batch, &found, &plan, err)
        && (!found.rows.count || disclosure_export(store, &found, &plan, print_row, export, err));
    tally_free(&found.rows);
    batch_free(&batch);
    return ok;
}

/* A template goes on giving what its other instances have. */
void find_export(struct find_search *search)
{
    const struct catalog *catalog = search->call->catalog;
    const struct key_list *list = search->list;
    SCOPED(arena) arena = {0};
    struct key_export export = {search, list->keys,
                                ARENA_NEW(&arena, struct find_memory, catalog->store_count)};

    for (; export.key < list->keys + list->count; export.key++) {
        for (size_t s = 0; s < catalog->store_count; s++) {
            struct find_store *store = &search->stores[s];

            if (store->wanted && (!store->failed || catalog->stores[s].is_template))
                store->failed = !find_visit(search, &catalog->stores[s], export_from, &export);
        }
    }
}
