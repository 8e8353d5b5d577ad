/* Physical erasure. DELETE only marks rows: their files are rewritten here, then the snapshots
 * that still name the old files expire, and then those files go, if the catalog asks. Each step
 * works from what the table shows, so any run finishes what an earlier one began. */
#include "adapters/trino/trino.h"

#include "embedded_sql.h"

#include <inttypes.h>

/* Trino writes to at most a hundred partitions at once. */
enum { FILES_PER_REWRITE = 50 };

struct table_wipe {
    struct sql_builder sql;
    struct sql_store *store;
    const struct table *table;
};

static struct table_wipe begin(struct sql_store *store, const struct table *table,
                               struct arena *arena)
{
    return (struct table_wipe){{.dialect = store->database.dialect, .arena = arena}, store, table};
}

/* One of the table's metadata tables or, without a suffix, itself. */
static const char *name_of(struct table_wipe *table_wipe, const char *suffix)
{
    struct sql_builder *sql = &table_wipe->sql;

    return sql_table(sql,
                     &(struct table){.schema = table_wipe->table->schema,
                                     .name = sql_join(sql, table_wipe->table->name, "$", suffix)});
}

static bool ask(struct table_wipe *table_wipe, const char *statement, const char *first_suffix,
                const char *second_suffix, struct sql_rows *rows, struct error *err)
{
    return sql_query(&table_wipe->sql, table_wipe->store->database.connection,
                     trino_fill(table_wipe->sql.arena, statement, name_of(table_wipe, first_suffix),
                                name_of(table_wipe, second_suffix)),
                     rows, err);
}

static bool alter(struct table_wipe *table_wipe, const char *text, const char *argument,
                  struct error *err)
{
    struct sql_builder *sql = &table_wipe->sql;
    struct sql_connection *connection = table_wipe->store->database.connection;
    struct sql_statement statement = {
        .text = trino_fill(sql->arena, text, name_of(table_wipe, NULL), argument)};

    return connection->operations->atomic_batch(
        connection, &(struct sql_batch){.statements = &statement, .count = 1}, err);
}

bool trino_retention(struct sql_store *store, const struct table *table,
                     struct trino_retention *retention, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct table_wipe table_wipe = begin(store, table, &arena);
    struct sql_rows rows;
    const bool ok = ask(&table_wipe, sql_trino_table_retention, "properties", NULL, &rows, err);

    *retention =
        (struct trino_retention){settings_ms(&store->base.config->settings, "retention"), 1};
    if (ok && rows.count && rows.width == 2) {
        retention->ms = MAX(retention->ms, MIN(value_as_integer(rows.cells[0]), INT64_MAX / 2));
        retention->snapshots = MAX(value_as_integer(rows.cells[1]), 1);
    }
    return ok;
}

static bool rewrite_files(struct table_wipe *table_wipe, struct error *err)
{
    struct sql_builder *sql = &table_wipe->sql;
    struct sql_rows files;
    struct sql_rows left;

    if (!ask(table_wipe, sql_trino_files_with_deleted_rows, "files", NULL, &files, err))
        return false;
    for (size_t done = 0; done < files.count;) {
        const char *paths = NULL;

        for (const size_t end = MIN(done + FILES_PER_REWRITE, files.count); done < end; done++)
            paths = sql_join(sql, paths, ", ", sql->dialect->value(sql, files.cells[done]));
        if (!alter(table_wipe, sql_trino_rewrite_files, paths, err))
            return false;
    }
    return !files.count
           || (ask(table_wipe, sql_trino_files_with_deleted_rows, "files", NULL, &left, err)
               && (!left.count
                   || error_set(err, ERROR_BUSY, "current data files still hold deleted rows")));
}

/* Most versions of Trino take only an age, so the count becomes one. The statement may run up to
 * `query_timeout` later, when every snapshot is that much older. */
static bool lengthen_for_count(struct table_wipe *table_wipe, struct trino_retention *kept,
                               struct error *err)
{
    const int64_t delay_ms =
        settings_ms(&table_wipe->store->base.config->settings, "query_timeout");
    struct sql_rows ages = {0};

    if (kept->snapshots > 1
        && !ask(table_wipe, sql_trino_snapshot_ages, "snapshots", "history", &ages, err))
        return false;
    if (ages.count) {
        const struct value *oldest = sql_row(&ages, MIN(ages.count, (size_t)kept->snapshots) - 1);

        kept->ms = MAX(kept->ms, value_as_integer(*oldest) + delay_ms);
    }
    return true;
}

/* What keeps the rows that were just erased in old files for a time that nobody can tell. */
static bool check_leftovers(const struct settings *settings, struct trino_retention kept,
                            struct error *err)
{
    if (kept.snapshots > 1)
        return error_set(err, ERROR_PERMANENT,
                         "it keeps its last %" PRId64 " snapshots, however old they are",
                         kept.snapshots);
    if (json_member(settings->json, "remove_orphan_files"))
        return true;
    error_set(err, ERROR_PERMANENT, "files that no snapshot names are not removed");
    return error_hint(err, "If no other table has files under its location, set "
                           "\"remove_orphan_files\" to true; if a job of yours removes them, to "
                           "false.");
}

static bool remove_old_files(struct table_wipe *table_wipe, bool changed, struct error *err)
{
    const struct settings *settings = &table_wipe->store->base.config->settings;
    struct trino_retention kept;

    if (!trino_retention(table_wipe->store, table_wipe->table, &kept, err)
        || !lengthen_for_count(table_wipe, &kept, err))
        return false;
    const char *age = sql_format(&table_wipe->sql, "'%" PRId64 "ms'", kept.ms);
    return alter(table_wipe, sql_trino_expire_snapshots, age, err)
           && (!settings_flag(settings, "remove_orphan_files")
               || alter(table_wipe, sql_trino_remove_orphan_files, age, err))
           && (!changed || check_leftovers(settings, kept, err));
}

static bool check_references(struct table_wipe *table_wipe, struct error *err)
{
    struct sql_rows rows;

    return ask(table_wipe, sql_trino_other_references, "refs", NULL, &rows, err)
           && (!rows.count
               || error_set(err, ERROR_PERMANENT, "a tag or a branch keeps its old snapshots"));
}

bool trino_wipe(struct sql_store *store, struct error *err)
{
    const struct schema *schema = &store->database.schema;
    bool ok = true;

    for (const struct table *table = schema->tables; table < schema->tables + schema->table_count;
         table++) {
        SCOPED(arena) arena = {0};
        struct table_wipe table_wipe = begin(store, table, &arena);
        bool erases = false;
        bool changed = false;

        FOR_EACH_TARGET (target, &store->targets) {
            erases |= target->table == table && table_target_changes(target);
            changed |= target->table == table && store->changed[target->target->index];
        }
        if (erases
            && !(rewrite_files(&table_wipe, err) && remove_old_files(&table_wipe, changed, err)
                 && (!changed || check_references(&table_wipe, err))))
            ok = error_context(err, "erased rows may stay in the files of \"%s\"",
                               schema_label(table, &arena));
    }
    return ok;
}
