#include "adapters/sql/truth.h"

#include <stdlib.h>
#include <strings.h>

enum {
    SAMPLE_SIZE = 48,
    LIST_PAGE_SIZE = 2000,
    ASK_SIZE = 2000,
    /* Where every question reads the whole table, or is one of a few calls allowed. */
    RARE_ASK_SIZE = 20000,
};

const struct setting sql_truth_settings[] = {
    {.name = "schema", .type = SETTING_TEXT},
    {.name = "table", .type = SETTING_TEXT, .required = true},
    {.name = "column", .type = SETTING_TEXT, .fallback = "\"id\""},
    {.name = "where", .type = SETTING_TEXT},
    {0},
};

struct sql_truth {
    struct truth base;
    struct sql_database database;
    struct sql_source source;
    enum key_type key_type;
};

static bool sample(struct truth *base, struct arena *arena, struct values *living,
                   struct error *err)
{
    struct sql_truth *truth = (struct sql_truth *)base;

    return sql_sample(&truth->database, &truth->source, SAMPLE_SIZE, arena, living, err);
}

static bool list(struct truth *base, struct cursor *cursor, struct arena *arena,
                 struct values *page, struct error *err)
{
    struct sql_truth *truth = (struct sql_truth *)base;
    struct sql_source source = truth->source;

    if (source.where)
        source.where = arena_printf(arena, "(%s) IS NOT FALSE", source.where);
    return sql_walk(&truth->database, &source, LIST_PAGE_SIZE, cursor, arena, page, err);
}

/* A person whose text key was stored as a blob or a number is alive all the same. */
static bool may_be_disguised(const struct sql_dialect *dialect, enum key_type key_type)
{
    return key_type == KEY_TEXT && dialect->loosely_typed;
}

static struct spellings spell(struct values asked, bool disguised, struct arena *arena)
{
    struct spelling *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < asked.count; i++) {
        const struct value value = asked.items[i];
        enum key_form form = FORM_UNUSUAL;
        struct key key;

        ARENA_PUSH(arena, items, count)->value = value;
        if (!disguised || value.type != VALUE_TEXT)
            continue;
        ARENA_PUSH(arena, items, count)->value = value_bytes(VALUE_BLOB, value.bytes, value.size);
        if (key_parse(KEY_INTEGER, value, &key, &form) == KEY_VALID && form == FORM_TEXT)
            ARENA_PUSH(arena, items, count)->value = value_integer(key.integer);
    }
    return (struct spellings){items, count};
}

static struct sql_test has_key(struct sql_builder *sql, const struct sql_source *source,
                               enum key_type key_type, struct values asked)
{
    const struct spellings values =
        spell(asked, may_be_disguised(sql->dialect, key_type), sql->arena);

    return (struct sql_test){sql->dialect->match(sql,
                                                 sql_column(sql, source->table, source->column),
                                                 source->column, values, SQL_EQUIVALENT)};
}

/* Only a row for which the `where` is false shows an absence; NULL does not. */
static const char *from_living(struct sql_builder *sql, const struct sql_source *source,
                               struct sql_test rows)
{
    if (source->where)
        rows = sql_and(sql, rows,
                       sql_test(sql, "%s IS NOT FALSE", sql_text(sql_where(sql, source->where))));
    return sql_format(sql, "FROM %s WHERE %s", sql_table(sql, source->table), sql_text(rows));
}

struct sql_test sql_truth_rows(struct sql_builder *sql, const struct sql_source *source,
                               const struct batch *batch, size_t kind)
{
    const enum key_type type = batch->config->catalog->kinds[kind].key_type;
    struct values asked = {0};

    for (size_t i = 0; i < batch->count; i++)
        for (enum key_form form = 0; form < FORM_UNUSUAL; form++)
            if (batch->subjects[i].kind->number == kind && (key_forms(type) & FORM_BIT(form)))
                *ARENA_PUSH(sql->arena, asked.items, asked.count) =
                    key_spell(&batch->subjects[i].key, form, sql->arena);
    return asked.count ? has_key(sql, source, type, asked) : SQL_NO_ROWS;
}

const char *sql_truth_any_living(struct sql_builder *sql, const struct sql_source *source,
                                 const struct batch *batch, size_t kind)
{
    const struct sql_test rows = sql_truth_rows(sql, source, batch, kind);

    return rows.text ? sql_format(sql, "SELECT 1 %s LIMIT 1", from_living(sql, source, rows))
                     : NULL;
}

static bool ask(struct truth *base, struct values asked, struct arena *arena,
                struct truth_answer *answer, struct error *err)
{
    struct sql_truth *truth = (struct sql_truth *)base;
    const struct sql_dialect *dialect = truth->database.dialect;
    const struct sql_source *source = &truth->source;
    struct sql_builder sql = {.dialect = dialect, .arena = arena};
    const char *column = sql_column(&sql, source->table, source->column);
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    *answer = (struct truth_answer){0};
    for (size_t i = 0; dialect->can_hold && i < asked.count; i++)
        answer->refused |= !dialect->can_hold(source->column, asked.items[i]);
    if (answer->refused || !asked.count)
        return true;
    sql_output_stored(&sql, &outputs,
                      may_be_disguised(dialect, truth->key_type)
                          ? sql_format(&sql, "CAST(%s AS TEXT)", column)
                          : column);
    if (source->where)
        sql_output(&sql, &outputs,
                   sql_format(&sql, "CASE WHEN %s THEN 0 ELSE 1 END",
                              sql_text(sql_where(&sql, source->where))));
    if (!sql_query(
            &sql, truth->database.connection,
            sql_format(&sql, "SELECT %s%s %s", source->column->unique ? "" : "DISTINCT ",
                       outputs.text,
                       from_living(&sql, source, has_key(&sql, source, truth->key_type, asked))),
            &rows, err))
        return false;
    bool *undecided = ARENA_NEW(arena, bool, rows.count);
    answer->held = (struct values){ARENA_NEW(arena, struct value, rows.count), rows.count};
    answer->undecided = undecided;
    for (size_t i = 0; i < rows.count; i++) {
        answer->held.items[i] = sql_read(&sql, source->column, sql_row(&rows, i)[0]);
        undecided[i] = source->where && value_as_integer(sql_row(&rows, i)[1]);
    }
    return true;
}

static void close_truth(struct truth *base)
{
    sql_database_close(&((struct sql_truth *)base)->database);
    free(base);
}

static const struct truth_operations operations = {
    .sample = sample, .ask = ask, .list = list, .close = close_truth};

static enum truth_spelling spelling_of(const struct sql_truth *truth)
{
    const enum column_class holds = truth->source.column->holds;

    /* Where types are loose, a view's column only borrows the name of one, and a column that is
     * not the primary key may be given a blob. */
    if (truth->database.dialect->loosely_typed)
        return holds == COLUMN_INTEGER && truth->key_type == KEY_INTEGER
                       && !truth->source.table->view && truth->source.column->primary
                   ? SPELLING_FIXED
                   : SPELLING_FREE;
    return holds == COLUMN_UUID || holds == COLUMN_INTEGER ? SPELLING_FIXED : SPELLING_FREE;
}

/* The engine chooses only the rowid, which is a sole primary key of just this type. */
static bool reuses_keys(const struct sql_source *source)
{
    for (size_t i = 0; i < source->table->column_count; i++)
        if (source->table->columns[i].primary > 1)
            return false;
    return source->table->reuses_ids && source->column->primary
           && strcasecmp(source->column->type, "integer") == 0;
}

/* A view with rows of its own is a copy, and lacks whoever signed up since it was made. */
static bool check_current(const struct table *table, struct error *err)
{
    if (!table->view || table->locator == LOCATOR_NONE)
        return true;
    error_format(err, ERROR_BLOCKED, "\"%s\" is a materialized view, which may lack new accounts",
                 table->name);
    return error_hint(err, "Name the table itself, or a plain view of it.");
}

static bool find_source(const struct sql_database *database, const struct subject_kind *kind,
                        struct sql_source *source, struct error *err)
{
    const char *schema = settings_text(&kind->truth, "schema");
    const char *name = settings_text(&kind->truth, "table");
    const struct table *on_path = schema_truth_table(&database->schema, schema, name);

    source->where = settings_text(&kind->truth, "where");
    return sql_find_table(database, on_path ? on_path->schema : schema, name, &source->table, err)
           && check_current(source->table, err)
           && sql_find_column(database, source->table, settings_text(&kind->truth, "column"),
                              &source->column, err);
}

/* A description of the whole database may lack the columns of a view. */
bool sql_truth_find(struct sql_database *database, const struct subject_kind *kind,
                    struct sql_source *source, struct error *err)
{
    struct sql_database narrow = *database;

    if (find_source(database, kind, source, err))
        return true;
    narrow.described = false;
    const bool found = sql_describe(&narrow, settings_text(&kind->truth, "table"), err)
                       && find_source(&narrow, kind, source, err);
    database->arena = narrow.arena;
    return found;
}

bool sql_truth_open(const struct subject_kind *kind, const struct sql_dialect *dialect,
                    struct sql_connection *connection, const char *address, struct truth **result,
                    struct error *err)
{
    struct sql_truth *truth = memory_zeroed(1, sizeof *truth);
    struct sql_database *database = &truth->database;
    struct sql_source *source = &truth->source;
    const char *table = settings_text(&kind->truth, "table");

    *database = (struct sql_database){.dialect = dialect, .connection = connection};
    truth->key_type = kind->key_type;
    if (!sql_describe(database, table, err) || !find_source(database, kind, source, err)) {
        close_truth(&truth->base);
        return false;
    }
    const char *place = arena_printf(&database->arena, "%s.%s.%s",
                                     source->table->schema ? source->table->schema : "",
                                     source->table->name, source->column->name);
    truth->base = (struct truth){
        .operations = &operations,
        .identity = {arena_printf(&database->arena, "%s %s %s", address, place,
                                  source->where ? source->where : ""),
                     {arena_string(&database->arena, address), place, source->where}},
        .budget = source->column->indexed && !dialect->costly_calls ? ASK_SIZE : RARE_ASK_SIZE,
        .concurrency = dialect->costly_calls ? 1 : 2,
        .reuses_keys = reuses_keys(source),
        .may_collate = kind->key_type == KEY_TEXT && !source->column->bytewise,
        .spelling = spelling_of(truth),
    };
    *result = &truth->base;
    return true;
}
