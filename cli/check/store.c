/* The checks that ask a store: its connection, its targets, their keys and privileges. */
#include "cli/check/check.h"

#include "base/text.h"
#include "core/discover/coverage.h"
#include "core/ports/instances.h"
#include "core/ports/store_calls.h"

enum { SAMPLE_VALUES = 200, TABLE_PAGES = 2, SAMPLE_PAGES = 5 };

static const char connection_remedy[] = "Check its address and credentials.";
static const char read_remedy[] = "Let the sweep's user read it.";

bool checks_sample_target(struct store *store, const struct target *target, struct arena *arena,
                          struct values *sample, struct error *err)
{
    struct cursor cursor = {0};
    const int most_pages = store->config->driver->has_tables ? TABLE_PAGES : SAMPLE_PAGES;
    bool read = true;

    for (int pages = 0;
         read && pages < most_pages && !cursor.finished && sample->count < SAMPLE_VALUES; pages++) {
        struct values page = {0};

        read = store_next_page(store, target, &cursor, arena, &page, err);
        /* Spread over the page, since the lowest ids are the likeliest to have left. */
        for (size_t i = 0; read && i < page.count; i += page.count / SAMPLE_VALUES + 1)
            *ARENA_PUSH(arena, sample->items, sample->count) = page.items[i];
    }
    buffer_free(&cursor.position);
    return read;
}

static void judge_keys(struct checks *checks, const struct target *target,
                       const struct sample_counts *counts)
{
    const char *type = key_type_names[target->kind->key_type];

    if (counts->malformed)
        checks_add(
            checks,
            (struct check_finding){
                counts->keys || target->kind->match ? SEVERITY_WARNING : SEVERITY_PROBLEM,
                "key_type", target->label,
                arena_printf(checks->arena,
                             "%zu of %zu sampled values are not %s keys, and are never erased",
                             counts->malformed, counts->malformed + counts->keys, type),
                "Check the target and the subject's \"key\", or mend the values."});
    if (counts->keys && !counts->living && target_erases(target))
        checks_add(checks, (struct check_finding){
                               SEVERITY_WARNING, "no_living_key", target->label,
                               arena_printf(checks->arena, "none of %zu sampled keys is alive",
                                            counts->keys),
                               "Make sure that it holds this subject's keys; a run "
                               "holds it until one is alive or you approve."});
}

/* Such a target is `verified` every night, whatever its table holds. */
static bool check_where(struct checks *checks, struct store *store, const struct target *target,
                        struct arena *arena, struct error *err)
{
    struct values any = {0};

    if (!target->where || target->path || target->pattern || target->action == ACTION_SCRUB)
        return true;
    const struct table_target *found = &store->targets->items[target->index];
    if (!store_sample(store, found->table, found->column, 1, arena, &any, err))
        return false;
    if (any.count)
        checks_add(checks, (struct check_finding){
                               SEVERITY_WARNING, "where", target->label,
                               "the table has rows, but none that was sampled meets the \"where\"",
                               "Make sure that it names the right type or value."});
    return true;
}

static void check_keys(struct checks *checks, struct store *store, const struct target *target)
{
    struct absence_checker *checker = checks->checkers[target->kind->number];
    SCOPED(arena) arena = {0};
    struct values sample = {0};
    struct sample_counts counts;
    struct error err = {0};

    if (!checker || !store_lists_keys(store->config))
        return;
    if (checks_sample_target(store, target, &arena, &sample, &err)
        && (sample.count || check_where(checks, store, target, &arena, &err))
        && coverage_count_sample(target->kind, checker, sample, &counts, &err))
        judge_keys(checks, target, &counts);
    else
        checks_fail(checks, "target", target->label, &err,
                    err.denied ? read_remedy : "Remove that cause, and run the check again.");
}

/* Only a missing privilege is called one: to grant more would not mend the rest. */
static void fail_to_write(struct checks *checks, const char *place, const struct error *err)
{
    if (err->denied)
        checks_fail(checks, "privileges", place, err, "Let the sweep's user change it.");
    else if (err->kind == ERROR_PERMANENT)
        checks_fail(
            checks, "refusal", place, err,
            "The store would refuse any erasure here. Remove that cause, or change the target.");
    else
        checks_fail(checks, "connection", place, err, "Run the check again.");
}

/* Inspecting through a handle that could write proves the privileges, and writes nothing. */
static void check_privileges(struct checks *checks, const struct store_config *config,
                             const bool *sound)
{
    struct store *store = NULL;
    struct error err = {0};

    if (!store_connect(config, ACCESS_WRITE, &store, &err))
        fail_to_write(checks, config->settings.place, &err);
    for (size_t i = 0; store && i < config->target_count; i++)
        if (sound[i] && !store_inspect(store, &config->targets[i], &err))
            fail_to_write(checks, config->targets[i].label, &err);
    store_close(store);
}

/* A server that cannot answer this cannot be written either, which is said elsewhere. */
static void check_replicas(struct checks *checks, struct store *store)
{
    struct error err = {0};
    int64_t lag_ms = 0;

    if (settings_ms(&store->config->settings, "max_lag") && store_measure_lag(store, &lag_ms, &err)
        && lag_ms < 0)
        checks_add(
            checks,
            (struct check_finding){
                SEVERITY_WARNING, "max_lag", store->config->settings.place,
                "this role cannot see how far replicas are behind, so \"max_lag\" has no effect",
                "Grant it pg_monitor."});
}

static bool fail_to_connect(struct checks *checks, const struct store_config *config,
                            struct checked_database *database, const struct error *err)
{
    checks_fail(checks, "connection", config->settings.place, err, connection_remedy);
    database->silent = err->kind == ERROR_TRANSIENT;
    return false;
}

bool checks_inspect(struct checks *checks, const struct store_config *config,
                    struct checked_database *database)
{
    bool *sound = database->sound = ARENA_NEW(checks->arena, bool, config->target_count);
    size_t sound_count = 0;
    struct error err = {0};

    if (!store_connect(config, ACCESS_READ, &database->store, &err)
        || !store_describe(database->store, &database->schema, &err))
        return fail_to_connect(checks, config, database, &err);
    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];

        log_progress("checking %s", target->label);
        if (database->schema && !checks_target_schema(checks, target, database->schema))
            continue;
        err = (struct error){0};
        sound[i] = store_inspect(database->store, target, &err);
        sound_count += sound[i];
        if (!sound[i] && err.kind == ERROR_TRANSIENT)
            return fail_to_connect(checks, config, database, &err);
        if (!sound[i])
            checks_fail(checks, "target", target->label, &err,
                        err.denied ? read_remedy : "Correct the target.");
    }
    if (sound_count)
        check_privileges(checks, config, sound);
    if (database->store->blind_spot)
        checks_add(checks,
                   (struct check_finding){SEVERITY_WARNING, "blind_spot", config->settings.place,
                                          database->store->blind_spot->reason,
                                          database->store->blind_spot->remedy});
    check_replicas(checks, database->store);
    checks_undo(checks, database);
    return true;
}

void checks_rows(struct checks *checks, const struct checked_database *database)
{
    const struct store_config *config = database->store->config;

    for (size_t i = 0; i < config->target_count; i++) {
        if (database->sound[i] && target_has_keys(&config->targets[i]))
            check_keys(checks, database->store, &config->targets[i]);
        if (database->sound[i])
            checks_target_rows(checks, database->store, &config->targets[i]);
    }
}

static bool found_problem_since(const struct checks *checks, size_t first)
{
    for (size_t i = first; i < checks->finding_count; i++)
        if (checks->findings[i].severity == SEVERITY_PROBLEM)
            return true;
    return false;
}

static void check_database(struct checks *checks, const struct store_config *config)
{
    struct checked_database database = {0};
    const bool answered = checks_inspect(checks, config, &database);

    if (answered)
        checks_rows(checks, &database);
    if (answered && database.schema) {
        checks_store_schema(checks, config, database.schema);
        checks_copies(checks, database.store, database.schema);
        checks_coverage(checks, &(struct sampler){database.store, .schema = database.schema});
    }
    store_close(database.store);
}

bool checks_store(struct checks *checks, const struct store_config *config)
{
    const size_t first = checks->finding_count;
    struct instances instances = {0};
    struct error err = {0};

    if (!instances_list(config, checks->arena, &instances, &err))
        checks_fail(checks, "connection", config->settings.place, &err, connection_remedy);
    else if (config->is_template)
        checks_template(checks, config, instances);
    else
        check_database(checks, config);
    if (found_problem_since(checks, first))
        return false;
    const char *each = arena_printf(checks->arena, " in %zu instance%s", instances.count,
                                    text_plural((long long)instances.count));
    checks_add(checks,
               (struct check_finding){SEVERITY_OK, "store", config->settings.place,
                                      arena_printf(checks->arena, "%zu target%s can be swept%s",
                                                   config->target_count,
                                                   text_plural((long long)config->target_count),
                                                   config->is_template ? each : ""),
                                      NULL});
    return true;
}
