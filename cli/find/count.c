/* Counting the rows of all the keys in batches, with the result that each would have alone. */
#include "cli/find/search.h"

#include "core/ports/store_calls.h"

#include <stdlib.h>

struct database_count {
    struct find_search *search;
    struct store *store;
    struct find_memory memory;
    bool divisible; /* after a failure: fewer subjects might fare better */
};

static int compare_items(const void *a_item, const void *b_item)
{
    const struct tally_item *a = a_item;
    const struct tally_item *b = b_item;

    if (a->subject != b->subject)
        return a->subject < b->subject ? -1 : 1;
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    return a->others - b->others;
}

static void merge(struct tally *tally)
{
    size_t count = 0;

    if (tally->count)
        qsort(tally->items, tally->count, sizeof *tally->items, compare_items);
    for (size_t i = 0; i < tally->count; i++) {
        if (count && !compare_items(&tally->items[count - 1], &tally->items[i]))
            tally->items[count - 1].rows += tally->items[i].rows;
        else
            tally->items[count++] = tally->items[i];
    }
    tally->count = count;
}

/* Leaves out those whom it puts into `entangled`, which is NULL for one subject. */
static bool count_batch(struct database_count *count, size_t first, size_t size,
                        struct bits *entangled, struct tally *rows, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(kin) kin = {.wants_pairs = true};
    struct following following = {&count->search->readers, .divisible = size > 1,
                                  .kin = entangled ? &kin : NULL, .entangled = entangled};
    struct batch batch;
    struct plan plan = {0};
    struct batch_findings found = {.batch = &batch, .arena = &arena, .entangled = entangled};

    batch_init(&batch, count->store->config, count->search->list->subjects + first, size,
               count->memory.hints);
    parent_ids_attach(&count->memory.kept, &batch);
    const bool ok = follow_plan(&following, count->store, &batch, &found, &plan, err);
    count->divisible = !ok && (err->kind == ERROR_TOO_LARGE || plan.setback == SETBACK_SUBJECT);
    for (size_t i = 0; i < kin.pair_count; i++) {
        bits_add(entangled, kin.pairs[i].a);
        bits_add(entangled, kin.pairs[i].b);
    }
    merge(&found.rows);
    for (size_t i = 0; ok && i < found.rows.count; i++) {
        struct tally_item item = found.rows.items[i];

        item.subject += first;
        if (!entangled || !bits_has(entangled, item.subject - first))
            tally_push(rows, item);
    }
    tally_free(&found.rows);
    batch_free(&batch);
    return ok;
}

static bool count_range(struct database_count *count, size_t first, size_t size, struct error *err)
{
    struct find_store *found = &count->search->stores[count->store->config->number];
    const size_t before = found->rows.count;
    SCOPED(bits) entangled = {0};
    bool ok = count_batch(count, first, size, size > 1 ? &entangled : NULL, &found->rows, err);

    FOR_EACH_BIT (place, &entangled)
        ok = ok && count_batch(count, first + place, 1, NULL, &found->rows, err);
    if (ok) {
        found->counted = first + size;
        return true;
    }
    found->rows.count = before;
    return size > 1 && count->divisible && count_range(count, first, size / 2, err)
           && count_range(count, first + size / 2, size - size / 2, err);
}

/* A name or a document counts once in a batch, however many of its subjects it has. */
static size_t batch_size(const struct store *store)
{
    const struct store_config *config = store->config;

    return config->driver->has_tables || (config->driver->separator && config->target_count == 1)
               ? store_batch_size(store)
               : 1;
}

static bool count_in(void *context, struct store *store, struct error *err)
{
    struct database_count count = {.search = context, .store = store};
    const struct key_list *list = count.search->list;
    const size_t size = batch_size(store);
    SCOPED(arena) arena = {0};
    bool ok = find_recall(count.search, store, list->subjects, list->subject_count, &arena,
                          &count.memory, err);

    for (size_t first = 0; ok && first < list->subject_count; first += size)
        ok = count_range(&count, first, MIN(size, list->subject_count - first), err);
    return ok;
}

void find_count(struct find_search *search)
{
    const struct catalog *catalog = search->call->catalog;

    for (size_t s = 0; s < catalog->store_count; s++) {
        struct find_store *store = &search->stores[s];

        if (store->wanted && !find_visit(search, &catalog->stores[s], count_in, search)
            && catalog->stores[s].is_template)
            store->counted = 0;
        merge(&store->rows);
    }
}
