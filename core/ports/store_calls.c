#include "core/ports/store_calls.h"

#include "base/clock.h"
#include "base/stop.h"

struct retry store_retries(const struct store_config *config)
{
    return (struct retry){.left = settings_integer(&config->settings, "retries")};
}

bool store_error(const struct store_config *config, struct error *err)
{
    /* One instance may be on an older schema. */
    if (config->instance && err->kind == ERROR_CATALOG)
        err->kind = ERROR_PERMANENT;
    return err->kind != ERROR_STOPPED && err->kind != ERROR_CATALOG && !err->upstream
           && error_context(err, "%s", config->title);
}

static bool only_looks_up(const struct store_config *config)
{
    bool only = config->target_count > 0;

    for (size_t i = 0; i < config->target_count; i++)
        only &= config->targets[i].action == ACTION_LOOKUP;
    return only;
}

bool store_connect(const struct store_config *config, enum access access, struct store **store,
                   struct error *err)
{
    struct retry retry = store_retries(config);

    *store = NULL;
    access = only_looks_up(config) ? ACCESS_READ : access;
    while (!config->driver->open_store(config, access, store, err)) {
        *store = NULL;
        if (!retry_wait(&retry, err))
            return store_error(config, err);
    }
    return true;
}

bool store_inspect(struct store *store, const struct target *target, struct error *err)
{
    struct retry retry = store_retries(store->config);

    while (!store->operations->inspect(store, target, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_open(const struct store_config *config, enum access access, struct store **store,
                struct error *err)
{
    if (!store_connect(config, access, store, err))
        return false;
    for (size_t i = 0; i < config->target_count; i++) {
        if (!store_inspect(*store, &config->targets[i], err)) {
            store_close(*store);
            *store = NULL;
            return false;
        }
    }
    return true;
}

bool store_compile_expressions(const struct store_config *config, struct error *err)
{
    struct store *store = NULL;
    struct error found = {0};
    bool ok = true;

    for (size_t i = 0; ok && !config->is_template && i < config->target_count; i++)
        ok = !target_computes(&config->targets[i])
             || ((store || config->driver->open_store(config, ACCESS_READ, &store, &found))
                 && store->operations->inspect(store, &config->targets[i], &found));
    store_close(store);
    if (ok || found.kind != ERROR_CATALOG)
        return true;
    *err = found;
    err->kind = ERROR_USAGE;
    return false;
}

bool store_describe(struct store *store, const struct schema **schema, struct error *err)
{
    struct retry retry = store_retries(store->config);

    *schema = NULL;
    while (store->operations->describe && !store->operations->describe(store, schema, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_find_copies(struct store *store, struct arena *arena, struct copies *copies,
                       struct error *err)
{
    struct retry retry = store_retries(store->config);

    *copies = (struct copies){0};
    while (store->operations->find_copies
           && !store->operations->find_copies(store, arena, copies, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

void store_close(struct store *store)
{
    if (store)
        store->operations->close(store);
}

bool store_next_page(struct store *store, const struct target *target, struct cursor *cursor,
                     struct arena *arena, struct values *page, struct error *err)
{
    struct retry retry = store_retries(store->config);

    while (!store->operations->scan(store, target, cursor, arena, page, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_walk(struct store *store, const struct target *target, page_visitor *visit,
                void *context, struct error *err)
{
    struct cursor cursor = {.finished = !store->operations->scan || !target_has_keys(target)};
    bool ok = true;

    while (ok && !cursor.finished) {
        SCOPED(arena) arena = {0};
        struct values page = {0};

        ok = stop_check(err) && store_next_page(store, target, &cursor, &arena, &page, err)
             && visit(context, target, page, err);
    }
    buffer_free(&cursor.position);
    return ok;
}

static bool search_page(void *context, const struct target *target, struct values page,
                        struct error *err)
{
    const struct key_search *search = context;
    struct values *unusual = &search->hints[target->index].unusual;
    struct subject subject = {.kind = target->kind};
    enum key_form form = FORM_TEXT;

    (void)err;
    for (size_t i = 0; i < page.count; i++)
        if (key_parse(target->kind->key_type, page.items[i], &subject.key, &form) == KEY_VALID
            && search->wants(search->context, &subject) && form == FORM_UNUSUAL)
            *ARENA_PUSH(search->arena, unusual->items, unusual->count) =
                value_copy(search->arena, page.items[i]);
    return true;
}

bool store_search_keys(struct store *store, const struct target *target, struct key_search search,
                       struct error *err)
{
    return store_walk(store, target, search_page, &search, err);
}

bool store_walk_dangling(struct store *store, const struct target *target, size_t most_rows,
                         dangling_visitor *visit, void *context, struct error *err)
{
    struct retry retry = store_retries(store->config);
    struct cursor cursor = {.finished = !store->operations->find_dangling, .most_rows = most_rows};
    bool ok = true;

    while (ok && !cursor.finished) {
        SCOPED(arena) arena = {0};
        struct dangling_page page = {0};

        if (stop_check(err)
            && store->operations->find_dangling(store, target, &cursor, &arena, &page, err))
            visit(context, &page);
        else
            ok = retry_wait(&retry, err);
    }
    buffer_free(&cursor.position);
    return ok || store_error(store->config, err);
}

bool store_try_scrub(struct store *store, const struct target *target, const char **column,
                     struct error *err)
{
    struct retry retry = store_retries(store->config);

    while (!store->operations->try_scrub(store, target, column, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_export(struct store *store, const struct batch *batch, const struct plan *plan,
                  export_visitor *visit, void *context, struct error *err)
{
    if (!store->operations->export)
        error_set(err, ERROR_PERMANENT, "it holds data of the subject, but cannot export it");
    else if (store->operations->export(store, batch, plan, visit, context, err))
        return true;
    return store_error(store->config, err);
}

bool store_describes_held(const struct store *store)
{
    return store->operations->describe_held != NULL;
}

bool store_describe_held(struct store *store, struct batch *held, struct error *err)
{
    struct retry retry = store_retries(store->config);

    while (!store->operations->describe_held(store, held, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_read_pointers(struct store *store, struct plan *plan,
                         const struct pointer_search *search, struct error *err)
{
    struct retry retry = store_retries(store->config);

    while (!store->operations->read_pointers(store, plan, search, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_measure_lag(struct store *store, int64_t *lag_ms, struct error *err)
{
    struct retry retry = store_retries(store->config);

    while (!store->operations->measure_lag(store, lag_ms, err))
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    return true;
}

bool store_await_end(struct store *store, int64_t intent, bool *ended, struct error *err)
{
    struct retry retry = store_retries(store->config);

    do
        *ended = !store->operations->await_end || store->operations->await_end(store, intent, err);
    while (!*ended && retry_wait(&retry, err));
    return *ended || err->kind == ERROR_BUSY || store_error(store->config, err);
}

bool store_sample(struct store *store, const struct table *table, const struct column *column,
                  size_t limit, struct arena *arena, struct values *values, struct error *err)
{
    return store->operations->sample(store, table, column, limit, arena, values, err);
}

bool store_can_sift(struct store *store, const struct target *target)
{
    return store->operations->can_sift && store->operations->can_sift(store, target);
}

bool store_sift(struct store *store, const struct target *target, struct cursor *cursor,
                struct arena *arena, struct sifted_page *page, struct error *err)
{
    return store->operations->sift(store, target, cursor, arena, page, err);
}

bool store_plan(struct store *store, const struct batch *batch, struct arena *arena,
                struct plan *plan, struct error *err)
{
    return !store->operations->plan || store->operations->plan(store, batch, arena, plan, err);
}

bool store_count(struct store *store, const struct batch *batch, const struct plan *plan,
                 struct row_visitor visitor, struct tally *tally, struct error *err)
{
    return store->targets ? store->operations->report_rows(store, plan, visitor, err)
                          : store->operations->count(store, batch, plan, tally, err);
}

bool store_await_turn(struct store *store, struct error *err)
{
    return !store->operations->await_turn || store->operations->await_turn(store, err);
}

bool store_erase(struct store *store, const struct batch *batch, const struct plan *plan,
                 const struct erase_terms *terms, struct erase_result *result, struct error *err)
{
    return store->operations->erase(store, batch, plan, terms, result, err);
}

bool store_wipe(struct store *store, struct error *err)
{
    return !store->operations->wipe || only_looks_up(store->config)
           || store->operations->wipe(store, err);
}

bool store_save(struct store *store, struct plan *plan, size_t most_cost, struct saved_rows *saved,
                struct error *err)
{
    return store->operations->save(store, plan, most_cost, saved, err);
}

bool store_try_undo(struct store *store, const struct table_target *target, bool *saves,
                    bool *puts_back, struct error *err)
{
    return store->operations->try_undo(store, target, saves, puts_back, err);
}

bool store_find_rows(struct store *store, const struct row_set *set, enum row_side side,
                     struct sighting_visitor visitor, struct error *err)
{
    return store->operations->find_rows(store, set, side, visitor, err);
}

bool store_judge_accounts(struct store *store, const struct row_set *set,
                          const struct subject_kind *kind, bool *alive, struct error *err)
{
    return store->operations->judge_accounts(store, set, kind, alive, err);
}

bool store_apply_to_images(struct store *store, const struct row_set *set,
                           const struct table_target *target, const struct batch *batch,
                           struct arena *arena, struct error *err)
{
    return store->operations->apply_to_images(store, set, target, batch, arena, err);
}

enum put_back_outcome store_put_back(struct store *store, const struct row_set *sets, size_t count,
                                     struct error *err)
{
    return store->operations->put_back(store, sets, count, err);
}

size_t store_batch_size(const struct store *store)
{
    size_t wanted = (size_t)settings_integer(&store->config->settings, "batch_subjects");

    /* A newcomer may take an address at any time, and holders are asked once in a batch. */
    if (store->config->ancestors && store->per_call)
        wanted = MIN(wanted, store->per_call);
    return store->most_subjects ? MIN(wanted, store->most_subjects) : wanted;
}

bool store_lists_keys(const struct store_config *config)
{
    for (size_t i = 0; store_takes_its_time(config) && i < config->target_count; i++)
        if (target_has_keys(&config->targets[i]))
            return false;
    return true;
}

bool store_takes_its_time(const struct store_config *config)
{
    return config->driver->lists_keys && !config->driver->lists_keys(config);
}

int64_t store_restorable_until(const struct store *store)
{
    const int64_t ms = MAX(store->config->restorable_ms, store->lingering_ms);

    return ms && ms != LINGERS_UNTOLD ? clock_now() + ms / SECOND_MS : 0;
}
