/* Reads from the schema's own SQL which tables hold copies of others' rows. */
#include "adapters/sql/store.h"
#include "adapters/sql/tokens.h"

#include "base/text.h"

#include <strings.h>

struct copy_reader {
    const struct schema *schema;
    struct copies *copies;
    struct arena *arena;
};

static const char *const row_words[] = {"old", "new", "select", NULL};

static bool has_any(const struct sql_token *token, const char *const *words)
{
    while (token->kind && !sql_token_among(token, words))
        token++;
    return token->kind != TOKEN_END;
}

/* The value in `name = value` among a virtual table's arguments, or NULL. */
static const char *option(const struct sql_token *token, const char *name)
{
    for (; token->kind; token++)
        if (sql_token_is(token, name) && sql_token_is(token + 1, "="))
            return token[2].kind == TOKEN_SYMBOL ? "" : token[2].text;
    return NULL;
}

/* A view's columns may not be described, and then it is trusted. */
static bool can_fill(const struct schema *schema, const struct table *source,
                     const struct table *index)
{
    for (size_t i = 0; source && source->column_count && i < index->column_count; i++)
        if (!schema_column(schema, source, index->columns[i].name))
            return false;
    return source != NULL;
}

static enum index_content content_of(const struct schema *schema, const struct table *table,
                                     const struct sql_token *arguments)
{
    const char *content = option(arguments, "content");

    if (content && !*content)
        return text_equal(option(arguments, "contentless_delete"), "1") ? INDEX_WORDS
                                                                        : INDEX_SEALED;
    if (!table->column_count)
        return INDEX_UNUSABLE;
    if (!content)
        return INDEX_OWN_ROWS;
    return can_fill(schema, schema_table(schema, NULL, content), table) ? INDEX_OF_TABLE
                                                                        : INDEX_UNUSABLE;
}

static void add_index(const struct copy_reader *reader, const struct table *table,
                      const struct sql_token *token)
{
    while (token->kind && !sql_token_is(token, "using"))
        token++;
    if (strcasecmp(token[1].text, "fts3") == 0 || strcasecmp(token[1].text, "fts4") == 0
        || strcasecmp(token[1].text, "fts5") == 0)
        *ARENA_PUSH(reader->arena, reader->copies->indexes, reader->copies->index_count) =
            (struct full_text_index){table, content_of(reader->schema, table, token), false};
}

static struct full_text_index *index_of(const struct copies *copies, const struct table *table)
{
    for (size_t i = 0; i < copies->index_count; i++)
        if (copies->indexes[i].table == table)
            return &copies->indexes[i];
    return NULL;
}

/* A function may have a search path of its own, which is likely to hold its table's schema. */
static const struct table *named_table(const struct schema *schema, const struct table *near,
                                       const struct sql_token *name)
{
    if (sql_token_is(name + 1, "."))
        return schema_table(schema, near->schema ? name->text : NULL, name[2].text);
    const struct table *table = schema_table(schema, NULL, name->text);

    return table ? table : schema_table(schema, near->schema, name->text);
}

/* The name that follows INSERT INTO or its like, or DELETE FROM, at the token; else NULL. */
static const struct sql_token *written_name(const struct sql_token *token, bool *deletes)
{
    static const char *const inserts[] = {"insert", "replace", "merge",    "ignore",
                                          "abort",  "fail",    "rollback", NULL};

    *deletes = sql_token_is(token, "delete") && sql_token_is(token + 1, "from");
    return *deletes || (sql_token_among(token, inserts) && sql_token_is(token + 1, "into"))
               ? token + 2 + sql_token_is(token + 2, "only")
               : NULL;
}

/* Whether an UPDATE's SET, or an assignment to the new row, may take a value from a row. */
static bool assigns_from_row(const struct sql_token *token)
{
    static const char *const ends[] = {";", "where", "then", NULL};
    static const char *const sources[] = {"old", "new", "select", "from", NULL};
    static const char *const assigns[] = {":", "=", NULL};
    bool assigning = false;
    bool variables = false;
    int depth = 0; /* in CASE, whose THEN ends nothing */

    for (; token->kind; token++) {
        variables |= sql_token_is(token, "declare");
        if (assigning && (variables || sql_token_among(token, sources)))
            return true;
        depth += sql_token_is(token, "case") - (depth && sql_token_is(token, "end"));
        if (!depth && sql_token_among(token, ends))
            assigning = false;
        else if (sql_token_is(token, "set")
                 || (sql_token_among(token, assigns) && sql_token_is(token - 3, "new")))
            assigning = true;
    }
    return false;
}

/* Whether a delete fires the trigger, and it gives an index the command to take a row out. */
static bool removes_entries(const struct sql_token *token, bool deletes)
{
    bool on_delete = false;

    for (; token->kind; token++) {
        on_delete |= sql_token_is(token, "delete") && sql_token_is(token + 1, "on");
        deletes |= token->kind == TOKEN_STRING && text_equal(token->text, "delete");
    }
    return on_delete && deletes;
}

static void add_trigger(const struct copy_reader *reader, struct trigger_effect effect,
                        const struct sql_token *tokens, bool runs_more)
{
    /* The last two start quotes that the tokens do not follow. */
    static const char *const opaque[] = {"execute",  "perform", "call", "notify", "pg_notify",
                                         "truncate", "copy",    "$",    "\\",     NULL};
    static const char *const queries[] = {"select", NULL};
    const bool unclear = runs_more || has_any(tokens, opaque);
    const bool reads_rows = unclear || has_any(tokens, row_words);
    bool writes = false;

    effect.understood = !unclear && !assigns_from_row(tokens);
    for (const struct sql_token *token = tokens; token->kind; token++) {
        bool deletes = false;
        const struct sql_token *name = written_name(token, &deletes);

        if (!name)
            continue;
        const struct table *table = named_table(reader->schema, effect.table, name);
        struct full_text_index *index = index_of(reader->copies, table);
        writes = true;
        if (index)
            index->followed |= removes_entries(tokens, deletes);
        else if (deletes || !table || table->view)
            effect.understood = false;
        else if (reads_rows)
            *ARENA_PUSH(reader->arena, effect.fills, effect.fill_count) = table;
    }
    /* A query that fills no table is there for what its functions do. */
    effect.understood &= writes || !has_any(tokens, queries);
    *ARENA_PUSH(reader->arena, reader->copies->triggers, reader->copies->trigger_count) = effect;
}

static void add_view(const struct copy_reader *reader, const struct table *view,
                     const struct value *row)
{
    const struct table *source = schema_table(reader->schema, value_as_text(row[CODE_SCHEMA]),
                                              value_as_text(row[CODE_NAME]));

    if (source)
        *ARENA_PUSH(reader->arena, reader->copies->views, reader->copies->view_count) =
            (struct stored_view){view, source, value_as_integer(row[CODE_FLAG]) != 0};
}

static void add_code(const struct copy_reader *reader, const struct value *row)
{
    const char *kind = value_as_text(row[CODE_KIND]);
    const char *text = value_as_text(row[CODE_TEXT]);
    const struct table *table = schema_table(reader->schema, value_as_text(row[DESCRIBED_SCHEMA]),
                                             value_as_text(row[DESCRIBED_TABLE]));
    SCOPED(arena) arena = {0};
    const struct sql_token *tokens = sql_tokens(text ? text : "", &arena);

    if (!table)
        return;
    if (text_equal(kind, "view"))
        add_view(reader, table, row);
    else if (text_equal(kind, "virtual"))
        add_index(reader, table, tokens);
    else
        add_trigger(reader,
                    (struct trigger_effect){.table = table, .name = value_as_text(row[CODE_NAME])},
                    tokens, value_as_integer(row[CODE_FLAG]) != 0);
}

bool sql_find_copies(struct store *base, struct arena *arena, struct copies *copies,
                     struct error *err)
{
    const struct sql_database *database = &((struct sql_store *)base)->database;
    const struct copy_reader reader = {&database->schema, copies, arena};
    struct sql_builder sql = {.dialect = database->dialect, .arena = arena};
    struct sql_rows rows = {0};

    if (sql.dialect->copying_code
        && !sql_query(&sql, database->connection, sql.dialect->copying_code, &rows, err))
        return false;
    /* Triggers come last, since they may write to the indexes. */
    for (int triggers = 0; triggers <= 1; triggers++)
        for (size_t i = 0; i < rows.count; i++)
            if (text_equal(value_as_text(sql_row(&rows, i)[CODE_KIND]), "trigger") == triggers)
                add_code(&reader, sql_row(&rows, i));
    return true;
}
