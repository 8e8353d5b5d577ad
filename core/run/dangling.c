#include "core/run/dangling.h"

#include "base/text.h"
#include "core/ports/id.h"

struct dangling_walk {
    struct target_run *found;
    struct kind_run *kind; /* NULL if the rows are only counted */
    int64_t values;
    int64_t rows_left;
};

static void take_page(void *context, const struct dangling_page *page)
{
    struct dangling_walk *walk = context;

    for (const struct dangling_value *value = page->items; value < page->items + page->count;
         value++) {
        SCOPED(arena) arena = {0};
        struct key key;

        walk->found->dangling_rows += value->rows;
        if (!walk->kind || !id_to_key(value->id, &arena, &key)) {
            walk->rows_left += value->rows;
            continue;
        }
        const size_t number = key_set_add(&walk->kind->keys, &key);
        bits_add(&walk->kind->erasable, number);
        bits_add(&walk->found->seen, number);
    }
    walk->values += (int64_t)page->count;
    if (walk->kind)
        walk->kind->key_count += page->values;
}

static void warn(struct run *run, const struct target *target, long long rows)
{
    const char *why = "\"dangling\": \"erase\" would erase them";

    if (target->dangling == DANGLING_ERASE)
        why = target->dangling_kind ? "their ids are too long to be erased"
                                    : "a \"review\" keeps them";
    diagnostics_warn(&run->session->diagnostics,
                     "\"%s\" has %lld row%s whose parent in \"%s\" is gone: left alone; %s",
                     target->label, rows, text_plural(rows), target->via_table, why);
}

static bool find_in_target(struct run *run, struct store_run *store, const struct target *target,
                           struct error *err)
{
    struct dangling_walk walk = {
        .found = &store->targets[target->index],
        .kind = target->dangling_kind ? &run->kinds[target->dangling_kind->number] : NULL};
    const bool found = store_walk_dangling(store->store, target, 0, take_page, &walk, err);

    if (walk.kind) {
        walk.kind->wanted = true;
        walk.kind->failed = !found;
        walk.kind->any_living = walk.kind->key_count > walk.values;
    }
    if (found && walk.rows_left)
        warn(run, target, walk.rows_left);
    return found;
}

bool dangling_find(struct run *run, struct store_run *store, struct error *err)
{
    for (const struct target *target = store->config->targets;
         target < store->config->targets + store->config->target_count; target++)
        if (target->dangling != DANGLING_IGNORE && target_erases(target)
            && !find_in_target(run, store, target, err))
            return false;
    return true;
}
