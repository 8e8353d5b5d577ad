#include "adapters/sql/truth.h"

#include "adapters/sql/database.h"
#include "core/base/text.h"

#include <stdlib.h>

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

    return sql_walk(&truth->database, &truth->source, LIST_PAGE_SIZE, cursor, arena, page, err);
}

/* A person whose text key was stored as a blob or a number is alive all the same. */
static bool may_be_disguised(const struct sql_truth *truth)
{
    return truth->key_type == KEY_TEXT && truth->database.dialect->loosely_typed;
}

static struct spellings spell(const struct sql_truth *truth, struct values asked,
                              struct arena *arena)
{
    struct spelling *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < asked.count; i++) {
        const struct value value = asked.items[i];
        enum key_form form = FORM_UNUSUAL;
        struct key key;

        ARENA_PUSH(arena, items, count)->value = value;
        if (!may_be_disguised(truth) || value.type != VALUE_TEXT)
            continue;
        ARENA_PUSH(arena, items, count)->value = value_bytes(VALUE_BLOB, value.bytes, value.size);
        if (key_parse(KEY_INTEGER, value, &key, &form) == KEY_VALID && form == FORM_TEXT)
            ARENA_PUSH(arena, items, count)->value = value_integer(key.integer);
    }
    return (struct spellings){items, count};
}

static bool ask(struct truth *base, struct values asked, struct arena *arena,
                struct truth_answer *answer, struct error *err)
{
    struct sql_truth *truth = (struct sql_truth *)base;
    const struct sql_dialect *dialect = truth->database.dialect;
    const struct sql_source *source = &truth->source;
    struct sql_draft draft = {.dialect = dialect, .arena = arena};
    const char *column = sql_column(&draft, source->table, source->column);
    struct sql_outputs outputs = {0};
    struct sql_rows rows;

    *answer = (struct truth_answer){0};
    for (size_t i = 0; dialect->can_hold && i < asked.count; i++)
        answer->refused |= !dialect->can_hold(source->column, asked.items[i]);
    if (answer->refused || !asked.count)
        return true;
    sql_output_stored(&draft, &outputs,
                      may_be_disguised(truth) ? sql_format(&draft, "CAST(%s AS TEXT)", column)
                                              : column);
    const char *held = sql_and(
        &draft,
        dialect->match(&draft, column, source->column, spell(truth, asked, arena), SQL_EQUIVALENT),
        sql_condition(&draft, source->where));
    if (!sql_query(&draft, truth->database.connection,
                   sql_format(&draft, "SELECT %s%s FROM %s WHERE %s",
                              source->column->unique ? "" : "DISTINCT ", outputs.text,
                              sql_table(&draft, source->table), held),
                   &rows, err))
        return false;
    answer->held = (struct values){ARENA_NEW(arena, struct value, rows.count), rows.count};
    for (size_t i = 0; i < rows.count; i++)
        answer->held.items[i] = sql_read(&draft, source->column, rows.cells[i]);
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

/* A view with rows of its own is a copy, and lacks whoever signed up since it was made. */
static bool check_current(const struct table *table, struct error *err)
{
    if (!table->view || table->locator == LOCATOR_NONE)
        return true;
    error_format(err, ERROR_BLOCKED, "\"%s\" is a materialized view, which may lack new accounts",
                 table->name);
    return error_hint(err, "Name the table itself, or a plain view of it.");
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
    source->where = settings_text(&kind->truth, "where");
    if (!sql_describe(database, table, err)
        || !sql_find_table(database, settings_text(&kind->truth, "schema"), table, &source->table,
                           err)
        || !check_current(source->table, err)
        || !sql_find_column(database, source->table, settings_text(&kind->truth, "column"),
                            &source->column, err)) {
        close_truth(&truth->base);
        return false;
    }
    truth->base = (struct truth){
        .operations = &operations,
        .identity =
            arena_printf(&database->arena, "%s %s.%s.%s %s", address,
                         source->table->schema ? source->table->schema : "", source->table->name,
                         source->column->name, source->where ? source->where : ""),
        .budget = source->column->indexed && !dialect->costly_calls ? ASK_SIZE : RARE_ASK_SIZE,
        .concurrency = dialect->costly_calls ? 1 : 2,
        .spelling = spelling_of(truth),
    };
    *result = &truth->base;
    return true;
}
