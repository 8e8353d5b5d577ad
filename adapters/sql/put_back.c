/* The transaction that puts rows back: checks, inserts and updates with parents first, and proofs.
 * Triggers fire, so that counters and search indexes follow. They may also alter the rows that come
 * back, and then it is tried again in the next manner. */
#include "adapters/sql/images.h"

#include "adapters/sql/order.h"
#include "base/text.h"

#include <string.h>

enum put_back_manner {
    MANNER_EXACT,
    MANNER_MENDING, /* takes a row that a trigger has made, and ends by updating those that differ
                     */
    MANNER_LENIENT, /* insists only on the columns that say whose a row is */
};

enum step_purpose { STEP_SETTING, STEP_CHECK, STEP_INSERT, STEP_UPDATE, STEP_PROOF, STEP_FIT };

struct step_label {
    enum step_purpose purpose;
    const struct table *table; /* may be NULL */
};

struct put_back_script {
    struct sql_store *store;
    struct sql_builder sql;
    const struct row_set *sets;
    size_t set_count;
    enum put_back_manner manner;
    struct sql_batch batch;
    struct step_label *labels;
};

typedef void part_writer(struct put_back_script *script, struct sql_images *images);

static struct sql_statement *add(struct put_back_script *script, const char *text,
                                 struct step_label label, enum sql_expectation expect)
{
    size_t count = script->batch.count;
    struct sql_statement *statement =
        ARENA_PUSH(script->sql.arena, script->batch.statements, script->batch.count);

    *ARENA_PUSH(script->sql.arena, script->labels, count) = label;
    *statement = sql_finish(&script->sql, text);
    statement->expect = expect;
    return statement;
}

static void add_change(struct put_back_script *script, const struct sql_images *images,
                       const char *text)
{
    const struct row_set *set = images->set;
    const struct step_label label = {set->inserts ? STEP_INSERT : STEP_UPDATE, set->table};

    add(script, text, label, SQL_EXPECT_CHANGES)->answer.rows = images->end - images->first;
}

static void write_parts(struct put_back_script *script, const struct row_set *set, unsigned sides,
                        part_writer *write)
{
    struct sql_images images = sql_images_of(script->store, &script->sql, set, sides);

    while (sql_images_next(&images))
        write(script, &images);
}

/* No key would refuse rows that another undo has just put back. */
static void check_twins(struct put_back_script *script, struct sql_images *images)
{
    add(script,
        sql_format(&script->sql, "%s GROUP BY %s HAVING count(*) > max(%s)",
                   sql_images_joined(images, SIDE_TO, "1"), sql_image_number(images),
                   sql_image_place(images, "bigint")),
        (struct step_label){STEP_CHECK, images->set->table}, SQL_EXPECT_NO_ROW);
}

/* Otherwise a row that the application has just made would pass for a trigger's. */
static void check_keys(struct put_back_script *script, struct sql_images *images)
{
    add(script, sql_images_joined(images, SIDE_TO, "1"),
        (struct step_label){STEP_CHECK, images->set->table}, SQL_EXPECT_NO_ROW);
}

/* A rowid that is taken is no conflict, since nothing can refer to it. Such rows come last, or
 * their new ones could be those of the others. */
static const char *insertion(struct sql_images *images, bool unless_there)
{
    struct sql_builder *sql = images->sql;
    const struct table *table = images->set->table;
    const bool with_rowid = row_set_has_roles(images->set, table->column_count, ROLE_KNOWN);
    const struct column **rowid = NULL;
    const char *names = NULL;
    const char *values = NULL;
    const char *condition =
        unless_there
            ? sql_format(sql, " WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s)",
                         sql_table(sql, table), sql_text(sql_image_has_key(images, SIDE_TO)))
            : "";

    if (with_rowid && sql_row_key(images->database, table, sql->arena, &rowid)) {
        const char *saved = sql_image_cell(images, SIDE_TO, table->column_count);

        names = rowid[0]->name;
        values =
            sql_format(sql, "CASE WHEN NOT EXISTS (SELECT 1 FROM %s WHERE %s = %s) THEN %s END",
                       sql_table(sql, table), sql_column(sql, table, rowid[0]), saved, saved);
    }
    FOR_EACH_COLUMN_IN (i, images->set, ROLE_KNOWN) {
        names = sql_join(sql, names, ", ", sql_name(sql, table->columns[i].name));
        values = sql_join(sql, values, ", ", sql_image_cell(images, SIDE_TO, i));
    }
    return sql_format(sql, "INSERT %sINTO %s (%s)%s SELECT %s FROM %s%s%s",
                      table->replaces ? "OR ABORT " : "", sql_table(sql, table), names,
                      sql->dialect->transport->insert_option, values, sql_images_relation(images),
                      condition, with_rowid ? " ORDER BY 1 NULLS LAST" : "");
}

static void insert(struct put_back_script *script, struct sql_images *images)
{
    if (script->manner == MANNER_MENDING && images->set->keyed)
        add(script, insertion(images, true), (struct step_label){STEP_INSERT, images->set->table},
            SQL_EXPECT_ANYTHING);
    else
        add_change(script, images, insertion(images, false));
}

static const char *update_of(struct sql_images *images, const char *changes, struct sql_test rows)
{
    struct sql_builder *sql = images->sql;
    const struct table *table = images->set->table;

    return sql_format(sql, "UPDATE %s%s SET %s FROM %s WHERE %s",
                      table->replaces ? "OR ABORT " : "",
                      sql_table_alone(images->database, sql, table), changes,
                      sql_images_relation(images), sql_text(rows));
}

static const char *with_assignment(struct sql_images *images, const char *changes, size_t column)
{
    struct sql_builder *sql = images->sql;

    return sql_join(sql, changes, ", ",
                    sql_format(sql, "%s = %s",
                               sql_name(sql, images->set->table->columns[column].name),
                               sql_image_cell(images, SIDE_TO, column)));
}

static void update(struct put_back_script *script, struct sql_images *images)
{
    struct sql_builder *sql = &script->sql;
    const struct row_set *set = images->set;
    const struct sql_test found =
        set->keyed ? sql_image_has_key(images, SIDE_FROM)
                   : sql_test(sql, "%s = %s", sql_row_place(images->database, sql, set->table),
                              sql_image_place(images, "text"));
    const struct sql_test unchanged =
        sql_image_equals(images, SIDE_FROM, set->keyed ? ROLE_ASSIGNED : 0);
    const char *changes = NULL;

    FOR_EACH_COLUMN_IN (i, set, ROLE_ASSIGNED)
        changes = with_assignment(images, changes, i);
    add_change(script, images, update_of(images, changes, sql_and(sql, found, unchanged)));
}

static void mend(struct put_back_script *script, struct sql_images *images)
{
    struct sql_builder *sql = &script->sql;
    const struct row_set *set = images->set;
    const char *changes = NULL;

    FOR_EACH_COLUMN_IN (i, set, ROLE_ASSIGNED)
        if (!row_set_has_roles(set, i, ROLE_KEY) && !set->table->columns[i].numbered)
            changes = with_assignment(images, changes, i);
    if (changes)
        add(script,
            update_of(images, changes,
                      sql_and(sql, sql_image_has_key(images, SIDE_TO),
                              sql_not(sql, sql_image_equals(images, SIDE_TO, ROLE_ASSIGNED)))),
            (struct step_label){STEP_UPDATE, set->table}, SQL_EXPECT_ANYTHING);
}

static void require_all(struct put_back_script *script, struct sql_images *images,
                        enum step_purpose purpose, struct sql_test test)
{
    struct sql_builder *sql = &script->sql;
    const char *found =
        sql_format(sql, "count(DISTINCT %s) AS sweep_found", sql_image_number(images));

    add(script,
        sql_format(sql, "SELECT 1 FROM (%s AND %s) AS sweep_proof WHERE sweep_found <> %zu",
                   sql_images_joined(images, SIDE_TO, found), sql_text(test),
                   images->end - images->first),
        (struct step_label){purpose, images->set->table}, SQL_EXPECT_NO_ROW);
}

/* A narrower type cuts or rounds a value without a word. */
static struct sql_test fits(struct sql_images *images)
{
    struct sql_builder *sql = images->sql;
    const struct table *table = images->set->table;
    const char *all = NULL;

    FOR_EACH_COLUMN_IN (i, images->set, ROLE_RETYPED | ROLE_ASSIGNED) {
        const char *column = sql_column(sql, table, &table->columns[i]);
        const char *stored = sql->dialect->printed ? sql->dialect->printed(sql, column)
                                                   : sql_format(sql, "+%s", column);
        const char *raw = sql_image_raw(images, SIDE_TO, i);
        /* A wider scale prints more zeros. */
        const char *differs =
            sql->dialect->printed && text_starts(table->columns[i].type, "numeric")
                    && !strchr(table->columns[i].type, '[')
                ? sql_format(sql, "%s IS DISTINCT FROM CAST(%s AS numeric)", column, raw)
                : sql->dialect->differs(sql, stored, &(struct column){.type = "text"}, raw);

        all = sql_join(sql, all, " AND ", sql_format(sql, "NOT (%s)", differs));
    }
    return (struct sql_test){all};
}

static void prove(struct put_back_script *script, struct sql_images *images)
{
    const bool exact = script->manner == MANNER_EXACT;
    const struct sql_test fitting = fits(images);

    if (images->set->keyed)
        require_all(script, images, STEP_PROOF,
                    sql_image_equals(images, SIDE_TO, ROLE_ASSIGNED | (exact ? 0 : ROLE_FINDS)));
    else if (exact)
        require_all(script, images, STEP_PROOF, SQL_ALL_ROWS);
    if (fitting.text)
        require_all(script, images, STEP_FIT, fitting);
}

static bool is_in(const struct row_set *set, const struct sql_step *group, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (group[i].table == set->table)
            return true;
    return false;
}

/* Foreign keys are checked when the whole statement has run. */
static void insert_at_once(struct put_back_script *script, const struct sql_step *group,
                           size_t size)
{
    struct sql_builder *sql = &script->sql;
    const char *parts = NULL;

    for (size_t i = 0; i < script->set_count; i++) {
        if (!script->sets[i].inserts || !is_in(&script->sets[i], group, size))
            continue;
        struct sql_images images =
            sql_images_of(script->store, sql, &script->sets[i], SIDE_BIT(SIDE_TO));
        if (sql_images_next(&images))
            parts = sql_join(sql, parts, ", ",
                             sql_format(sql, "sweep_%zu AS (%s)", i, insertion(&images, false)));
    }
    if (parts)
        add(script, sql_format(sql, "WITH %s SELECT 1", parts),
            (struct step_label){STEP_INSERT, group->table}, SQL_EXPECT_ANYTHING);
}

static void add_group(struct put_back_script *script, const struct sql_step *group, size_t size)
{
    const bool at_once =
        script->sql.dialect->deletes_at_once && (size > 1 || group->refers_to_itself);
    const struct row_set *end = script->sets + script->set_count;

    if (at_once)
        insert_at_once(script, group, size);
    for (const struct row_set *set = script->sets; !at_once && set < end; set++)
        if (set->inserts && is_in(set, group, size))
            write_parts(script, set, SIDE_BIT(SIDE_TO), insert);
    for (const struct row_set *set = script->sets; set < end; set++)
        if (!set->inserts && is_in(set, group, size))
            write_parts(script, set, SIDE_BIT(SIDE_TO) | SIDE_BIT(SIDE_FROM), update);
}

/* Whether its rows can wait for the triggers of the others, which may make some of them. */
static bool can_come_last(const struct put_back_script *script, const struct sql_step *group,
                          size_t size)
{
    if (script->manner != MANNER_MENDING || size > 1 || group->table->insert_trigger_count)
        return false;
    for (const struct row_set *set = script->sets; set < script->sets + script->set_count; set++)
        for (size_t i = 0; i < set->table->foreign_key_count; i++)
            if (set->table->foreign_keys[i].parent
                && schema_related(set->table->foreign_keys[i].parent, group->table))
                return false;
    return true;
}

/* The reverse of an erasure's. The catalog may have dropped a table, so only the schema counts. */
static void add_changes(struct put_back_script *script)
{
    static const struct target no_settings = {0};
    struct arena *arena = script->sql.arena;
    struct table_targets tables = {&script->store->database.schema,
                                   ARENA_NEW(arena, struct table_target, script->set_count),
                                   script->set_count};
    struct sql_step *steps = NULL;

    for (size_t i = 0; i < tables.count; i++)
        tables.items[i] = (struct table_target){&no_settings, .table = script->sets[i].table};
    const size_t count = sql_order(&tables, arena, &steps);
    for (int last = 0; last <= 1; last++) {
        for (size_t end = count, first = end; end; end = first) {
            while (first && steps[first - 1].group == steps[end - 1].group)
                first--;
            if (can_come_last(script, &steps[first], end - first) == last)
                add_group(script, &steps[first], end - first);
        }
    }
}

static void add_setting(struct put_back_script *script, const char *text)
{
    if (text)
        add(script, text, (struct step_label){STEP_SETTING, NULL}, SQL_EXPECT_ANYTHING);
}

static void write_script(struct put_back_script *script)
{
    const struct row_set *end = script->sets + script->set_count;

    for (const struct row_set *set = script->sets; set < end; set++)
        if (set->inserts && (!set->keyed || script->manner == MANNER_MENDING))
            write_parts(script, set, SIDE_BIT(SIDE_TO), set->keyed ? check_keys : check_twins);
    script->batch.checks = script->batch.count;
    add_setting(script, script->sql.dialect->defer_checks);
    add_changes(script);
    add_setting(script, script->sql.dialect->run_deferred);
    for (const struct row_set *set = script->sets; set < end; set++)
        if (script->manner == MANNER_MENDING && set->keyed)
            write_parts(script, set, SIDE_BIT(SIDE_TO), mend);
    for (const struct row_set *set = script->sets; set < end; set++)
        write_parts(script, set, SIDE_BIT(SIDE_TO), prove);
}

static void explain(const struct put_back_script *script, struct step_label label,
                    struct error *err)
{
    const char *table = label.table ? schema_label(label.table, script->sql.arena) : NULL;

    if (!script->batch.unexpected && table)
        error_format_context(err, "at \"%s\"", table);
    else if (!script->batch.unexpected)
        return;
    else if (label.purpose == STEP_CHECK || label.purpose == STEP_UPDATE)
        error_format(err, ERROR_TRANSIENT,
                     "rows of \"%s\" changed, or a trigger kept them as they were", table);
    else if (label.purpose == STEP_FIT)
        error_format(err, ERROR_PERMANENT,
                     "a column of \"%s\" now has a type that would alter a saved value", table);
    else
        error_format(err, ERROR_PERMANENT,
                     "a trigger or rule keeps rows out of \"%s\", or gives them to another", table);
}

static bool fires_insert_triggers(const struct put_back_script *script)
{
    for (size_t i = 0; i < script->set_count; i++)
        if (script->sets[i].inserts && script->sets[i].table->insert_trigger_count)
            return true;
    return false;
}

/* Sets `altered` if only a proof has failed, or a trigger's row may have been in the way. */
static enum put_back_outcome try_manner(struct put_back_script script, bool *altered,
                                        struct error *err)
{
    struct sql_connection *connection = script.store->database.connection;
    struct sql_batch *batch = &script.batch;
    SCOPED(arena) arena = {0};

    script.sql.arena = &arena;
    write_script(&script);
    if (connection->operations->atomic_batch(connection, batch, err))
        return script.manner == MANNER_EXACT ? PUT_BACK_EXACTLY : PUT_BACK_ALTERED;
    const struct step_label label =
        batch->failed < batch->count ? script.labels[batch->failed] : (struct step_label){0};
    *altered = batch->unexpected
                   ? label.purpose == STEP_PROOF
                   : batch->outcome == ERASE_NOT_DONE && batch->setback == SETBACK_SUBJECT
                         && fires_insert_triggers(&script);
    explain(&script, label, err);
    if (batch->outcome != ERASE_NOT_DONE)
        return PUT_BACK_UNKNOWN;
    return batch->unexpected || batch->setback == SETBACK_SUBJECT ? PUT_BACK_REFUSED
                                                                  : PUT_BACK_FAILED;
}

enum put_back_outcome sql_put_back(struct store *base, const struct row_set *sets, size_t count,
                                   struct error *err)
{
    struct sql_store *store = (struct sql_store *)base;
    struct put_back_script script = {store, .sql.dialect = store->database.dialect, .sets = sets,
                                     .set_count = count, .batch.intent = PUT_BACK_INTENT};
    bool altered = false;
    enum put_back_outcome outcome = try_manner(script, &altered, err);

    if (!altered)
        return outcome;
    script.manner = MANNER_MENDING;
    outcome = try_manner(script, &altered, err);
    /* The role may not update, or the table only ever grows. */
    script.manner = MANNER_LENIENT;
    return outcome == PUT_BACK_REFUSED || (outcome == PUT_BACK_FAILED && err->denied)
               ? try_manner(script, &altered, err)
               : outcome;
}
