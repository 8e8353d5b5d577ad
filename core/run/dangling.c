#include "core/run/dangling.h"

#include "base/text.h"
#include "core/ports/id.h"
#include "core/run/result.h"

/* The instances of a template are walked side by side, and share their targets' kinds. */
static pthread_mutex_t kinds_mutex = PTHREAD_MUTEX_INITIALIZER;

struct dangling_walk {
    struct target_run *found;
    struct kind_run *kind; /* NULL if the rows are only counted */
    struct instance_tag tag;
    int64_t values;
};

static void take_page(void *context, const struct dangling_page *page)
{
    struct dangling_walk *walk = context;

    pthread_mutex_lock(&kinds_mutex);
    for (const struct dangling_value *value = page->items; value < page->items + page->count;
         value++) {
        SCOPED(arena) arena = {0};
        struct key key;

        walk->found->dangling_rows += value->rows;
        if (!walk->kind || !id_to_key(value->id, walk->tag.text, &arena, &key)) {
            walk->found->left_rows += value->rows;
            continue;
        }
        const size_t number = key_set_add(&walk->kind->keys, &key);
        bits_add(&walk->kind->erasable, number);
        bits_add(&walk->found->seen, number);
    }
    pthread_mutex_unlock(&kinds_mutex);
    walk->values += (int64_t)page->count;
    walk->found->values += page->values;
}

static bool find_in_target(struct run *run, struct store_run *store, const struct target *target,
                           struct error *err)
{
    struct target_run *found = &store->targets[target->index];
    struct dangling_walk walk = {
        found, target->dangling_kind ? &run->kinds[target->dangling_kind->number] : NULL,
        instance_tag(store->config), 0};
    const bool walked = store_walk_dangling(store->store, target, 0, take_page, &walk, err);

    found->living_keys = MAX(found->values - walk.values, 0);
    found->left_rows *= walked;
    pthread_mutex_lock(&kinds_mutex);
    if (walk.kind) {
        walk.kind->wanted = true;
        walk.kind->failed = !walked && !store->config->instance;
        walk.kind->key_count += found->values;
        walk.kind->any_living |= found->living_keys > 0;
    }
    pthread_mutex_unlock(&kinds_mutex);
    return walked;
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

void dangling_warn(struct run *run, const struct store_config *config)
{
    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++) {
        const long long rows = result_sum(run, target).left_rows;
        const char *why = "\"dangling\": \"erase\" would erase them";

        if (target->dangling == DANGLING_ERASE)
            why = target->dangling_kind ? "their ids are too long to be erased"
                                        : "a \"review\" keeps them";
        if (rows)
            diagnostics_warn(&run->session->diagnostics,
                             "\"%s\" has %lld row%s whose parent in \"%s\" is gone: left alone; %s",
                             target->label, rows, text_plural(rows), target->via_table, why);
    }
}
