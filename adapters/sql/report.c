/* Rows that the targets see alike are counted by the engine, unless they are to be pinned. A row
 * of the answer is: its count; for each target, flags and a value; the owner; the row's name. */
#include "adapters/sql/report.h"

#include "adapters/sql/answer.h"

enum { FLAG_COVERED = 1, FLAG_HAS_VALUE = 2, FLAGS_MATCHED = FLAG_COVERED | FLAG_HAS_VALUE };

struct report_query {
    struct sql_scope *scope;
    const struct sql_report *report;
    struct mention *mentions;
    size_t mention_count;
    struct sql_row_name name; /* if rows are pinned */

    const char *inner; /* the columns of the rows themselves */
    size_t inner_count;
    struct sql_outputs outputs;
    const char *groups;
};

static const char *add_inner(struct report_query *query, const char *expression)
{
    struct sql_builder *sql = &query->scope->sql;
    const char *name = sql_format(sql, "sweep_cell_%zu", ++query->inner_count);

    query->inner = sql_join(sql, query->inner, ", ", sql_format(sql, "%s AS %s", expression, name));
    return name;
}

static void add_stored(struct report_query *query, const char *expression)
{
    struct sql_builder *sql = &query->scope->sql;

    sql_output_stored(sql, &query->outputs, expression);
    query->groups = sql_join(sql, query->groups, ", ", sql->dialect->exact(sql, expression));
}

static const char *flag_if(struct sql_builder *sql, struct sql_test test, int flag)
{
    return sql_format(sql, "CASE WHEN %s THEN %d ELSE 0 END", sql_text(test), flag);
}

/* Elsewhere the keys of others decide nothing, and would only make more groups. */
static bool others_matter(const struct report_query *query)
{
    bool matter = query->report->facts.relation != ROW_MATCHED;

    for (size_t i = 0; i < query->mention_count; i++)
        matter |= table_target_reaches_others(query->scope->targets, query->mentions[i].target);
    return matter;
}

static void add_mention(struct report_query *query, const struct table_target *target,
                        bool with_others)
{
    struct sql_scope *scope = query->scope;
    struct sql_builder *sql = &scope->sql;
    const char *column = sql_column(sql, target->table, target->column);
    const char *value = add_inner(query, column);

    if (query->report->all_matched) {
        add_stored(query, value);
        return;
    }
    const char *has_value = flag_if(sql, sql_with_value(scope, target), FLAG_HAS_VALUE);
    const char *covered = flag_if(sql, sql_where(sql, target->target->where), FLAG_COVERED);
    const char *flags =
        add_inner(query, sql_format(sql, "CASE WHEN %s IS NULL THEN 0 ELSE %s + %s END", column,
                                    has_value, covered));
    sql_output(sql, &query->outputs, flags);
    query->groups = sql_join(sql, query->groups, ", ", flags);
    add_stored(query,
               with_others && target_has_keys(target->target)
                   ? value
                   : sql_format(sql, "CASE WHEN %s = %d THEN %s END", flags, FLAGS_MATCHED, value));
}

static struct sql_statement write_query(struct report_query *query)
{
    struct sql_builder *sql = &query->scope->sql;
    const struct sql_report *report = query->report;
    const bool with_others = others_matter(query);

    sql_output(sql, &query->outputs, query->name.lead ? "1" : "count(*)");
    for (size_t i = 0; i < query->mention_count; i++)
        add_mention(query, query->mentions[i].target, with_others);
    if (report->owner)
        add_stored(query, add_inner(query, report->owner));
    if (query->name.lead)
        add_stored(query, add_inner(query, sql_column(sql, report->facts.table, query->name.lead)));
    if (query->name.tuple)
        add_stored(query, add_inner(query, query->name.tuple));
    return sql_finish(sql, sql_format(sql, "SELECT %s FROM (SELECT %s %s) AS sweep_rows%s%s",
                                      query->outputs.text, query->inner, report->from,
                                      query->name.lead ? "" : " GROUP BY ",
                                      query->name.lead ? "" : query->groups));
}

static void add_pin(struct sql_pins *pins, const struct value *name, struct arena *arena)
{
    size_t count = pins->count;

    if (name[1].type != VALUE_NULL)
        ARENA_PUSH(arena, pins->tuples, count)->value = name[1];
    ARENA_PUSH(arena, pins->leads, pins->count)->value = name[0];
}

/* A row that is deleted is not updated first. */
static void settle_row(struct report_query *query, const struct row_facts *facts,
                       const int64_t *flags, const struct value *name)
{
    struct arena *arena = query->scope->sql.arena;
    bool deleted = false;

    for (size_t i = 0; i < query->mention_count; i++)
        deleted |= query->mentions[i].matched && table_target_deletes(query->mentions[i].target);
    for (size_t i = 0; i < query->mention_count; i++) {
        const struct table_target *target = query->mentions[i].target;
        struct sql_capture *capture = sql_capture_of(query->scope, target);
        const bool planned =
            flags[i] == FLAGS_MATCHED && !(deleted && table_target_updates(target));

        capture->rows += planned ? facts->rows : 0;
        capture->rows_with_value += flags[i] & FLAG_HAS_VALUE ? facts->rows : 0;
        if (capture->pinned && (planned || flags[i] == FLAG_HAS_VALUE))
            add_pin(planned ? &capture->pins : &capture->outside, name, arena);
    }
}

static bool visit_row(struct report_query *query, struct sql_builder *scratch,
                      const struct value *cell, int64_t *flags, struct row_visitor visitor,
                      struct error *err)
{
    const struct sql_report *report = query->report;
    struct sql_scope *scope = query->scope;
    struct row_facts facts = report->facts;
    struct value name[2] = {0};

    facts.rows = value_as_integer(*cell++);
    facts.mentions = query->mentions;
    facts.mention_count = query->mention_count;
    for (size_t i = 0; i < query->mention_count; i++) {
        struct mention *mention = &query->mentions[i];

        flags[i] = report->all_matched ? FLAGS_MATCHED : value_as_integer(*cell++);
        mention->covered = flags[i] & FLAG_COVERED;
        mention->matched = flags[i] == FLAGS_MATCHED;
        mention->value = sql_read(scratch, mention->target->column, *cell++);
        if (mention->matched
            && !sql_owner(scope, mention->target, mention->value, &mention->subject, err))
            return false;
    }
    if (report->owner) {
        const struct table_target *through = facts.through;
        const struct column *column = facts.key ? through->column : through->via_column;

        if (!sql_owner(scope, through, sql_read(scratch, column, *cell++), &facts.subject, err))
            return false;
    }
    if (query->name.lead)
        name[0] = value_copy(scope->sql.arena, sql_read(scratch, query->name.lead, cell[0]));
    if (query->name.tuple)
        name[1] = value_copy(scope->sql.arena, sql_read(scratch, NULL, cell[1]));
    if (report->settles && facts.relation == ROW_MATCHED)
        settle_row(query, &facts, flags, name);
    visitor.visit(visitor.context, &facts);
    return true;
}

static struct report_query start_query(struct sql_scope *scope, const struct sql_report *report)
{
    struct report_query query = {.scope = scope, .report = report};
    bool pins = false;

    FOR_EACH_TARGET (target, scope->targets) {
        if (target->table != report->facts.table)
            continue;
        ARENA_PUSH(scope->sql.arena, query.mentions, query.mention_count)->target = target;
        pins |= sql_capture_of(scope, target)->pinned;
    }
    if (pins && report->settles && report->facts.relation == ROW_MATCHED)
        query.name = sql_row_name(scope, report->facts.table);
    return query;
}

bool sql_report(struct sql_scope *scope, const struct sql_report *report,
                struct row_visitor visitor, struct error *err)
{
    struct sql_connection *connection = scope->store->database.connection;
    struct report_query query = start_query(scope, report);
    const struct sql_statement statement = write_query(&query);
    const struct table_target *named =
        report->facts.through ? report->facts.through : query.mentions[0].target;
    SCOPED(arena) arena = {0};
    struct sql_builder scratch = {.dialect = scope->sql.dialect, .arena = &arena};
    int64_t *flags = ARENA_NEW(&arena, int64_t, query.mention_count);
    struct sql_rows rows = {0};
    bool ok = connection->operations->query(connection, &statement, &arena, &rows, err)
              || sql_read_error(named->target, err);

    for (size_t i = 0; ok && i < rows.count; i++)
        ok = visit_row(&query, &scratch, sql_row(&rows, i), flags, visitor, err);
    if (ok && report->settles && scope->store->access != ACCESS_READ) {
        sql_add_check(scope, report->facts.table, sql_same_answer(&scope->sql, statement, &rows));
        scope->checks[scope->check_count - 1].only_counts = report->all_matched && !query.name.lead;
    }
    return ok;
}
