/* Physical erasure. DELETE only marks rows: their files are rewritten here, then the snapshots
 * that still name the old files expire, and then those files go. Each step works from what the
 * table shows, so any run finishes what an earlier one began. */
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

/* Runs a statement about one of the table's metadata tables. */
static bool ask(struct table_wipe *table_wipe, const char *statement, const char *suffix,
                struct sql_rows *rows, struct error *err)
{
    struct sql_builder *sql = &table_wipe->sql;
    const struct table metadata = {.schema = table_wipe->table->schema,
                                   .name =
                                       sql_format(sql, "%s$%s", table_wipe->table->name, suffix)};

    return sql_query(sql, table_wipe->store->database.connection,
                     trino_fill(sql->arena, statement, sql_table(sql, &metadata),
                                sql_table(sql, table_wipe->table)),
                     rows, err);
}

static bool alter(struct table_wipe *table_wipe, const char *text, const char *argument,
                  struct error *err)
{
    struct sql_builder *sql = &table_wipe->sql;
    struct sql_connection *connection = table_wipe->store->database.connection;
    struct sql_statement statement = {
        .text = trino_fill(sql->arena, text, sql_table(sql, table_wipe->table), argument)};

    return connection->operations->atomic_batch(
        connection, &(struct sql_batch){.statements = &statement, .count = 1}, err);
}

bool trino_retention(struct sql_store *store, const struct table *table, int64_t *ms,
                     struct error *err)
{
    SCOPED(arena) arena = {0};
    struct table_wipe table_wipe = begin(store, table, &arena);
    struct sql_rows rows;
    const bool ok = ask(&table_wipe, sql_trino_table_retention, "properties", &rows, err);

    *ms = settings_ms(&store->base.config->settings, "retention");
    if (ok && rows.count)
        *ms = MAX(*ms, MIN(value_as_integer(rows.cells[0]), INT64_MAX / 2));
    return ok;
}

static bool rewrite_files(struct table_wipe *table_wipe, struct error *err)
{
    struct sql_builder *sql = &table_wipe->sql;
    struct sql_rows files;
    struct sql_rows left;

    if (!ask(table_wipe, sql_trino_files_with_deleted_rows, "files", &files, err))
        return false;
    for (size_t done = 0; done < files.count;) {
        const char *paths = NULL;

        for (const size_t end = MIN(done + FILES_PER_REWRITE, files.count); done < end; done++)
            paths = sql_join(sql, paths, ", ", sql->dialect->value(sql, files.cells[done]));
        if (!alter(table_wipe, sql_trino_rewrite_files, paths, err))
            return false;
    }
    return !files.count
           || (ask(table_wipe, sql_trino_files_with_deleted_rows, "files", &left, err)
               && (!left.count
                   || error_set(err, ERROR_BUSY, "current data files still hold deleted rows")));
}

static bool remove_old_files(struct table_wipe *table_wipe, struct error *err)
{
    int64_t ms = 0;

    if (!trino_retention(table_wipe->store, table_wipe->table, &ms, err))
        return false;
    const char *retention = sql_format(&table_wipe->sql, "'%" PRId64 "ms'", ms);
    return alter(table_wipe, sql_trino_expire_snapshots, retention, err)
           && alter(table_wipe, sql_trino_remove_orphan_files, retention, err);
}

static bool check_references(struct table_wipe *table_wipe, struct error *err)
{
    struct sql_rows rows;

    return ask(table_wipe, sql_trino_other_references, "refs", &rows, err)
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
            && !(rewrite_files(&table_wipe, err) && remove_old_files(&table_wipe, err)
                 && (!changed || check_references(&table_wipe, err))))
            ok = error_context(err, "erased rows may stay in the files of \"%s\"",
                               schema_label(table, &arena));
    }
    return ok;
}
