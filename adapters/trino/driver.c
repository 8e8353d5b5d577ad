#include "adapters/trino/trino.h"

#include "adapters/http/http.h"
#include "base/clock.h"
#include "embedded_sql.h"

/* About as many uuids, in every spelling, as fit into Trino's million characters a statement. */
enum { MOST_SUBJECTS = 4000 };

/* The SQL store's operations, with one more step in inspect(). */
struct trino_operations {
    struct store_operations own;
    const struct store_operations *shared;
};

/* Old files go with the first run after their retention, which may be a day later. No date can be
 * given if they wait for someone else's clean-up, or for further commits. */
static bool inspect(struct store *base, const struct target *target, struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct trino_retention kept;

    if (!((const struct trino_operations *)base->operations)->shared->inspect(base, target, err))
        return false;
    if (!target_erases(target))
        return true;
    if (!trino_retention(store, store->targets.items[target->index].table, &kept, err))
        return sql_read_error(target, err);
    if (kept.snapshots > 1 || !settings_flag(&base->config->settings, "remove_orphan_files"))
        base->lingering_ms = LINGERS_UNTOLD;
    base->lingering_ms = MAX(base->lingering_ms, kept.ms + (int64_t)DAY_SECONDS * SECOND_MS);
    return true;
}

static void add_schema(struct buffer *list, const char *name)
{
    if (!name)
        return;
    buffer_join(list, ", ", "lower(");
    buffer_quote(list, '\'', name);
    buffer_putc(list, ')');
}

/* Describing a table loads its metadata, so only the schemas that the catalog names are read. */
static const char *named_schemas(const struct store_config *config, struct arena *arena)
{
    struct buffer list = {0};

    add_schema(&list, settings_text(&config->settings, "schema"));
    for (size_t i = 0; i < config->target_count; i++)
        add_schema(&list, config->targets[i].schema);
    return list.size ? arena_printf(arena, "table_schema IN (%s)", buffer_finish(&list, arena))
                     : "table_schema <> 'information_schema'";
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    if (!sql_store_open(trino_connect, &trino_dialect, config, access, store, err))
        return false;
    struct sql_database *database = &((struct sql_store *)*store)->database;
    struct arena *arena = &database->arena;
    struct sql_dialect *dialect = ARENA_NEW(arena, struct sql_dialect, 1);
    struct trino_operations *operations = ARENA_NEW(arena, struct trino_operations, 1);
    const char *schemas = named_schemas(config, arena);

    *dialect = trino_dialect;
    dialect->tables = trino_fill(arena, sql_trino_tables, schemas, "");
    dialect->columns = trino_fill(arena, sql_trino_columns, schemas, "");
    database->dialect = dialect;
    *operations = (struct trino_operations){*(*store)->operations, (*store)->operations};
    operations->own.inspect = inspect;
    operations->own.find_dangling = NULL;
    (*store)->operations = &operations->own;
    (*store)->most_subjects = MOST_SUBJECTS;
    return true;
}

static bool check_store(const struct store_config *config, struct error *err)
{
    const struct settings *settings = &config->settings;

    if (json_member(settings->json, "password") && json_member(settings->json, "token"))
        return settings_error(settings, "token", err, "give a password or a token, not both");
    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++) {
        if (target->action == ACTION_SCRUB || target_computes(target) || target->path
            || target->pattern || target->column_count > 1 || target->dangling != DANGLING_IGNORE)
            return settings_error(&target->settings, NULL, err,
                                  "Trino has no \"path\", \"pattern\", \"dangling\", \"scrub\", "
                                  "\"sql\" value or list of columns");
    }
    return true;
}

static const struct setting connection[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {.name = "user", .type = SETTING_TEXT, .required = true},
    {.name = "password", .type = SETTING_SECRET},
    {.name = "token", .type = SETTING_SECRET},
    {.name = "catalog", .type = SETTING_TEXT, .required = true},
    {.name = "schema", .type = SETTING_TEXT},
    {.name = "query_timeout", .type = SETTING_DURATION, .fallback = "\"1h\"", .least = 1},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "retention", .type = SETTING_DURATION, .fallback = "\"7d\""},
    {.name = "remove_orphan_files", .type = SETTING_FLAG},
    {0},
};

const struct driver trino_driver = {
    .type = "trino",
    .transport = http_settings,
    .connection = connection,
    .store_settings = store_settings,
    .has_tables = true,
    .check_store = check_store,
    .open_store = open_store,
};
