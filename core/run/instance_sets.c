#include "core/run/instance_sets.h"

#include <stdlib.h>

enum { PAGE_PAIRS = 5000 };

struct pair_page {
    size_t store; /* where the next page begins */
    size_t target;
    size_t count;
    struct hash hashes[PAGE_PAIRS];
    struct target_run *found[PAGE_PAIRS];
    int64_t since[PAGE_PAIRS];
};

static bool lists_keys(const struct run *run, const struct store_run *store,
                       const struct target *target)
{
    (void)run;
    (void)store;
    return target_listed_kind(target) != NULL;
}

static bool next_page(const struct run *run, target_test *wanted, struct pair_page *page)
{
    SCOPED(buffer) name = {0};

    for (page->count = 0; page->store < run->store_count; page->store++, page->target = 0) {
        struct store_run *store = &run->stores[page->store];
        const struct store_config *config = store->config;

        for (; config->instance && page->target < config->target_count; page->target++) {
            const struct target *target = &config->targets[page->target];

            if (page->count == PAGE_PAIRS)
                return true;
            if (!wanted(run, store, target))
                continue;
            buffer_truncate(&name, 0);
            buffer_printf(&name, "%s %s", target->identity, config->instance);
            page->found[page->count] = &store->targets[page->target];
            page->hashes[page->count++] =
                hasher_hash(run->session->hasher, "\ninstance\n", name.bytes, name.size);
        }
    }
    return page->count > 0;
}

bool instance_set_add(const struct run *run, const char *name, target_test *wanted,
                      struct error *err)
{
    struct pair_page *page = memory_zeroed(1, sizeof *page);
    bool ok = true;

    while (ok && next_page(run, wanted, page)) {
        const struct set_change change = {
            name, {page->hashes, page->count}, .at = run->session->started};

        ok = session_write(run->session, (struct ledger_change){.set = &change}, err);
    }
    free(page);
    return ok;
}

bool instance_set_find(const struct run *run, const char *name,
                       void (*mark)(struct target_run *found), struct error *err)
{
    struct pair_page *page = memory_zeroed(1, sizeof *page);
    bool ok = true;

    while (ok && next_page(run, lists_keys, page)) {
        ok = session_set_times(run->session, name, (struct hashes){page->hashes, page->count},
                               page->since, err);
        for (size_t i = 0; ok && i < page->count; i++)
            if (page->since[i])
                mark(page->found[i]);
    }
    free(page);
    return ok;
}
